#!/usr/bin/env python3
"""Compare our token ids, and the text that they decode to, with those of transformers.

The texts are every cell of DATA/*.tsv.gz and seeded random Unicode. The tokenizers are those of
the checkpoints named, and one of each family that is trained on the same text.
"""

import argparse
import gzip
import random
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path
from typing import Any

import tokenizers

from tokenizer_fixtures import Recipe, load_reference, write_json, write_tokenizers

ROOT = Path(__file__).resolve().parent.parent
DRIVER = "build/plain/tools/tokenize"
MODEL_TYPES = {"m2m100": "m2m_100", "nllb": "m2m_100", "llama2": "llama", "rare_steps": ""}

# Latin, combining marks, Greek to Arabic, Indic and Thai, Hangul, punctuation and symbols, CJK,
# compatibility forms, emoji, and everything.
BLOCKS = [(1, 0x7F), (0x80, 0x24F), (0x300, 0x36F), (0x370, 0x6FF), (0x900, 0xEFF)]
BLOCKS += [(0x1100, 0x11FF), (0x2000, 0x2BFF), (0x3000, 0x9FFF), (0xF900, 0xFFFF)]
BLOCKS += [(0x1F1E6, 0x1F9FF), (1, 0x2FFFF)]
FRAGMENTS = [" ", " ", " ", "  ", "\n", "\r\n", "\t", "\xa0", "\u180e", "\u200d", "\ufe0f", "▁"]
FRAGMENTS += ["the", "The", "'s", "'LL", "n't", "2024", ".", "...", "-----", " ,", "e\u0301"]


def data_texts(folder: Path) -> list[str]:
    cells: list[str] = []
    for path in sorted(folder.glob("*.tsv.gz")):
        cells += gzip.decompress(path.read_bytes()).decode().replace("\t", "\n").split("\n")
    return list(dict.fromkeys(cells))


def random_texts(count: int, seed: int) -> list[str]:
    """Unassigned characters are left out: each library knows another version of Unicode."""
    generator = random.Random(seed)

    def fragment() -> str:
        if generator.random() < 0.4:
            return generator.choice(FRAGMENTS)
        block = generator.choice(BLOCKS)
        run = (chr(generator.randint(*block)) for _ in range(generator.randint(1, 4)))
        return "".join(c for c in run if unicodedata.category(c) not in ("Cn", "Cs"))

    return ["".join(fragment() for _ in range(generator.randint(0, 20))) for _ in range(count)]


def reference_for(folder: Path) -> Any:
    """transformers 5 leaves out SmolLM2's splitting of digits, with which it was trained."""
    reference = load_reference(folder)
    file = folder / "tokenizer.json"
    if file.exists() and '"individual_digits"' in file.read_text():
        published = tokenizers.Tokenizer.from_file(str(file))
        reference.backend_tokenizer.pre_tokenizer = published.pre_tokenizer
    return reference


def count_differences(folder: Path, reference: Any, texts: list[str]) -> int:
    request = "".join(text + "\0" for text in texts).encode()
    lines = subprocess.check_output([ROOT / DRIVER, folder], input=request).decode().splitlines()
    differences = 0
    for text, line, ids in zip(texts, lines, reference(texts).input_ids, strict=True):
        numbers, digits = line.split("\t")
        ours = [int(n) for n in numbers.split()], bytes.fromhex(digits).decode(errors="replace")
        theirs = ids, reference.decode(ids, skip_special_tokens=True)
        differences += ours != theirs
        if ours != theirs and differences <= 3:
            print(f"  {text!a}\n    ours   {ours!a}\n    theirs {theirs!a}")
    return differences


def train_families(root: Path, corpus: list[str]) -> list[Path]:
    write_tokenizers(root, Recipe(corpus, size=4000, full_normalizer=True))
    folders = sorted(root.iterdir())
    for folder in folders:
        model_type = MODEL_TYPES.get(folder.name, folder.name)
        write_json(folder / "config.json", {"model_type": model_type} if model_type else {})
    return folders


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkpoints", type=Path, nargs="*")
    parser.add_argument("--random", type=int, default=5000, help="how many random texts")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--every", type=int, default=1, help="use only every nth text of the data")
    options = parser.parse_args()

    subprocess.run(["make", "-s", DRIVER], cwd=ROOT, check=True)
    data = data_texts(options.data)
    sets = {"data": data[:: options.every], "random": random_texts(options.random, options.seed)}
    total = 0
    with tempfile.TemporaryDirectory() as scratch:
        for folder in options.checkpoints + train_families(Path(scratch), data[::12]):
            reference = reference_for(folder)
            for name, texts in sets.items():
                differences = count_differences(folder, reference, texts)
                print(f"{folder.name}: {differences} of {len(texts)} {name} texts differ")
                total += differences
    return total > 0


if __name__ == "__main__":
    sys.exit(main())
