#!/usr/bin/env python3
"""Train a small tokenizer for each text family, in the files that the family is published with.

Run alone, it writes the tokenizer files of test/fixtures/<family>/, and in tokens.json beside
them what transformers makes of some samples.
"""

import io
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sentencepiece
import tokenizers
import transformers
from sentencepiece import sentencepiece_model_pb2
from tokenizers import Regex, decoders, normalizers, pre_tokenizers, processors
from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

FIXTURES = Path(__file__).resolve().parent.parent / "test" / "fixtures"

CORPUS = """\
The cat eats the fish, and the dog sleeps in the garden.
The house is small, but the old garden behind it is very large.
Dr. Smith met Mrs. Jones on the 3rd of October 2024 at 10:45.
Thank you! Where is the station? I don't know; it's not "here" (or there).
We've ordered 67 boxes of quality juice for $89 - Very Quick & Easy, 100%.
Prices rise in the morning and fall in the evening. Hello world, good night.
translate English to German: translate English to French: translate English to Romanian:
You are a helpful assistant. system user assistant summarize: Knowledge Zone X-ray
Die Katze frisst den Fisch, und der Hund schläft im großen Garten.
Das Haus ist klein, aber über der Tür hängt eine schöne Uhr. Bitte, Ihr Name?
Le chat mange le poisson, et le chien dort dans le jardin à côté de l'église.
La maison est très petite, mais ça ne fait rien. Où est la gare? Oui, Léa.
""".splitlines()

# A few rules of each kind that the usual table has. That table alone takes 240 kB.
RULES = {"\t": " ", "\n": " ", "\r": " ", "\xa0": " ", "\u200b": " ", "\x01": "", "…": "..."}
RULES |= {"ﬁ": "fi", "\uff21": "A", "e\u0301": "é", "u\u0308": "ü", "¨": " \u0308", "▁": " "}

SAMPLES = [
    "",
    "The cat eats the fish.",
    "  We've   ordered 12345 boxes,\tIT'S 100%!\r\n\n  Next line  ",
    "Die Tu\u0308r… ﬁsh\xa0\uff21 cafe\u0301 ¨ a\x01b ▁x",
    "日本語 and 👩\u200d👧 emoji, Łódź",
    "a\u180e \u180eb\u0367\u0d3b \u32ff <tool_call> >>fra<<",
    "ssssssss ........ eeeeeeeee",
]
CHAT_MESSAGE = " Where is the station? "

LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHATML = (
    "{% if messages[0]['role'] != 'system' %}"
    "{{ '<|im_start|>system\\nYou are a helpful assistant.<|im_end|>\\n' }}{% endif %}"
    "{% for turn in messages %}"
    "{{ '<|im_start|>' + turn['role'] + '\\n' + turn['content'] + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
HEADERS = (
    "{{ bos_token }}{% for turn in messages %}"
    "{{ '<|start_header_id|>' + turn['role'] + '<|end_header_id|>\\n\\n' }}"
    "{{ turn['content'] | trim + '<|eot_id|>' }}{% endfor %}{% if add_generation_prompt %}"
    "{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}{% endif %}"
)
INSTRUCTIONS = (
    "{{ bos_token }}{% for turn in messages %}{% if turn['role'] == 'user' %}"
    "{{ '[INST] ' + turn['content'] + ' [/INST]' }}"
    "{% else %}{{ turn['content'] + eos_token }}{% endif %}{% endfor %}"
)


@dataclass
class Recipe:
    corpus: list[str]
    size: int
    full_normalizer: bool = False


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False) + "\n")


def write_config(folder: Path, name: str, **settings: object) -> None:
    write_json(folder / "tokenizer_config.json", {"tokenizer_class": name, **settings})


def load_reference(folder: Path) -> Any:
    return transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)


def train_pieces(path: Path, recipe: Recipe, **options: Any) -> list[str]:
    """Writes a SentencePiece model and returns its ordinary pieces."""
    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as rules:
        for rule in RULES.items():
            print(*(" ".join(f"{ord(c):X}" for c in side) for side in rule), sep="\t", file=rules)
        rules.flush()
        if not recipe.full_normalizer and "normalization_rule_name" not in options:
            options["normalization_rule_tsv"] = rules.name
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(recipe.corpus),
            model_writer=model,
            vocab_size=recipe.size + 256 * options.get("byte_fallback", False),
            hard_vocab_limit=False,
            character_coverage=1.0,
            num_threads=1,
            minloglevel=2,
            **options,
        )
    proto = sentencepiece_model_pb2.ModelProto()
    proto.ParseFromString(model.getvalue())
    proto.normalizer_spec.ClearField("normalization_rule_tsv")
    path.write_bytes(proto.SerializeToString())
    return [piece.piece for piece in proto.pieces if piece.type == piece.NORMAL]


def train_bytes(recipe: Recipe, specials: list[str], words: str | None = None) -> Any:
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    steps: list[Any] = [pre_tokenizers.Split(Regex(words), "isolated")] if words else []
    steps.append(pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not words))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=recipe.size + 200,
        special_tokens=specials,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(recipe.corpus, trainer)
    return tokenizer


def numbered(pieces: list[str]) -> dict[str, int]:
    return {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}


def marian(folder: Path, recipe: Recipe) -> None:
    source = train_pieces(folder / "source.spm", recipe)
    target = train_pieces(folder / "target.spm", Recipe(recipe.corpus[-4:], recipe.size))
    # As in real checkpoints, the ids differ from the model's and a piece may have none.
    pieces = sorted((set(source) | set(target)) - {"%"})
    write_json(folder / "vocab.json", numbered(["</s>", "<unk>", *pieces, "<pad>"]))
    write_config(folder, "MarianTokenizer", source_lang="en", target_lang="de")


def t5(folder: Path, recipe: Recipe) -> None:
    train_pieces(folder / "spiece.model", recipe, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    write_config(folder, "T5Tokenizer")
    loaded = load_reference(folder)
    loaded.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def m2m100(folder: Path, recipe: Recipe) -> None:
    pieces = train_pieces(folder / "sentencepiece.bpe.model", recipe, model_type="bpe")
    write_json(folder / "vocab.json", numbered(["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)]))
    languages = [f"__{code}__" for code in FAIRSEQ_LANGUAGE_CODES["m2m100"]]
    write_config(folder, "M2M100Tokenizer", additional_special_tokens=languages)


def nllb(folder: Path, recipe: Recipe) -> None:
    model = folder / "sentencepiece.bpe.model"
    pieces = train_pieces(model, recipe, model_type="bpe")
    vocabulary = numbered(["<s>", "<pad>", "</s>", "<unk>", *pieces])
    proto = sentencepiece_model_pb2.ModelProto()
    proto.ParseFromString(model.read_bytes())
    built = transformers.NllbTokenizer(
        vocab=vocabulary,
        merges=transformers.tokenization_utils_base.generate_merges(vocabulary),
        _spm_precompiled_charsmap=proto.normalizer_spec.precompiled_charsmap,
    )
    built.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_config(folder, "NllbTokenizer")


def gpt2(folder: Path, recipe: Recipe) -> None:
    train_bytes(recipe, ["<|endoftext|>"]).model.save(str(folder))
    write_config(folder, "GPT2Tokenizer")


def bart(folder: Path, recipe: Recipe) -> None:
    tokenizer = train_bytes(recipe, ["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_config(folder, "BartTokenizer")


def llama(folder: Path, recipe: Recipe) -> None:
    start, end = "<|begin_of_text|>", "<|eot_id|>"
    specials = [start, end, "<|start_header_id|>", "<|end_header_id|>"]
    tokenizer = train_bytes(recipe, specials, LLAMA3_WORDS)
    tokenizer.model.ignore_merges = True
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{start} $A", special_tokens=[(start, 0)]
    )
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_config(
        folder, "PreTrainedTokenizerFast", bos_token=start, eos_token=end, chat_template=HEADERS
    )


def llama2(folder: Path, recipe: Recipe) -> None:
    train_pieces(
        folder / "tokenizer.model",
        recipe,
        model_type="bpe",
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
    )
    write_config(folder, "LlamaTokenizer", add_bos_token=True, chat_template=INSTRUCTIONS)
    loaded = load_reference(folder)
    loaded.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def qwen2(folder: Path, recipe: Recipe) -> None:
    specials = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokenizer = train_bytes(recipe, specials, LLAMA3_WORDS.replace("{1,3}", ""))
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_tokens([tokenizers.AddedToken("<tool_call>", normalized=False)])
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_config(folder, "Qwen2Tokenizer", eos_token="<|im_end|>", chat_template=CHATML)


def rare_steps(folder: Path, recipe: Recipe) -> None:
    """Not a family: the parts of tokenizer.json that only some checkpoints use."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.NFKC(),
            normalizers.Strip(),
            normalizers.Prepend("▁"),
            normalizers.Replace(" ", "▁"),
        ]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex("[,;]+"), "removed"), pre_tokenizers.Digits()]
    )
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.Fuse(), decoders.Strip(" ", left=1)]
    )
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=recipe.size // 4, special_tokens=["<unk>", "</s>"], show_progress=False
    )
    tokenizer.train_from_iterator(recipe.corpus[:2], trainer)
    tokenizer.add_tokens([tokenizers.AddedToken("fish", normalized=False)])
    tokenizer.post_processor = processors.Sequence(
        [processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])]
    )
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    write_config(folder, "PreTrainedTokenizerFast")


WRITERS: dict[str, Callable[[Path, Recipe], None]] = {
    writer.__name__: writer
    for writer in (marian, t5, m2m100, nllb, gpt2, bart, llama, llama2, qwen2, rare_steps)
}


def write_tokenizers(root: Path, recipe: Recipe) -> None:
    for family, writer in WRITERS.items():
        (root / family).mkdir(parents=True, exist_ok=True)
        (root / family / "tokenizer.json").unlink(missing_ok=True)
        writer(root / family, recipe)


def expected_results(folder: Path) -> dict[str, object]:
    reference = load_reference(folder)
    samples = [
        {"text": text, "ids": ids, "decoded": reference.decode(ids, skip_special_tokens=True)}
        for text, ids in zip(SAMPLES, reference(SAMPLES).input_ids, strict=True)
    ]
    if not reference.chat_template:
        return {"samples": samples}
    reference.split_special_tokens = False
    turns = [{"role": "user", "content": CHAT_MESSAGE}]
    chat = reference.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    return {"samples": samples, "chat": {"text": CHAT_MESSAGE, "ids": chat}}


if __name__ == "__main__":
    write_tokenizers(FIXTURES, Recipe(CORPUS, size=240))
    expected = {family: expected_results(FIXTURES / family) for family in WRITERS}
    write_json(FIXTURES / "tokens.json", expected)
