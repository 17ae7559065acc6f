"""Checkpoints with a published model's shape and random weights, for when it cannot be had.

Each has its family's kind of tokenizer, trained on newstest2014.
"""

import json
import sys
from pathlib import Path
from typing import Any

import newstest

FOLDER = Path("build/bench")
MARIAN_VOCABULARY = 58101
MARIAN_OUTPUT_TOKENS = 28

sys.path.append("tools")


def both_sides(layers: int, heads: int, hidden: int) -> dict[str, int]:
    sizes = {"layers": layers, "attention_heads": heads, "ffn_dim": hidden}
    return {f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()}


def marian(folder: Path, recipe: Any) -> tuple[Any, dict[str, Any]]:
    """opus-mt-en-de, writing at least MARIAN_OUTPUT_TOKENS for every sentence."""
    import transformers

    import tokenizer_fixtures

    pad = MARIAN_VOCABULARY - 1
    pieces = tokenizer_fixtures.train_pieces(folder / "source.spm", recipe)
    (folder / "target.spm").write_bytes((folder / "source.spm").read_bytes())
    tokens = list(dict.fromkeys(["</s>", "<unk>", *pieces]))
    tokens += [f"▁word{number}" for number in range(len(tokens), pad)] + ["<pad>"]
    (folder / "vocab.json").write_text(json.dumps(tokenizer_fixtures.numbered(tokens)))
    tokenizer_fixtures.write_config(folder, "MarianTokenizer", source_lang="en", target_lang="de")
    special = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
    config = transformers.MarianConfig(
        vocab_size=MARIAN_VOCABULARY,
        d_model=512,
        max_position_embeddings=512,
        activation_function="swish",
        scale_embedding=True,
        **both_sides(6, 8, 2048),
        **special,
    )
    search = {"bad_words_ids": [[pad]], "renormalize_logits": True}
    settings = special | search | {"min_new_tokens": MARIAN_OUTPUT_TOKENS}
    return transformers.MarianMTModel(config), settings


def m2m100(folder: Path, recipe: Any) -> tuple[Any, dict[str, Any]]:
    """The layers of m2m100_418M, with a smaller vocabulary."""
    import transformers

    import tokenizer_fixtures

    tokenizer_fixtures.m2m100(folder, recipe)
    size = len(json.loads((folder / "vocab.json").read_text())) + 108
    config = transformers.M2M100Config(vocab_size=size, d_model=1024, **both_sides(12, 16, 4096))
    settings = {"decoder_start_token_id": 2, "eos_token_id": 2, "pad_token_id": 1}
    settings_too = {"suppress_tokens": [1], "num_beams": 5, "early_stopping": True}
    return transformers.M2M100ForConditionalGeneration(config), settings | settings_too


def qwen2(folder: Path, recipe: Any) -> tuple[Any, dict[str, Any]]:
    """The layers of Qwen2.5-0.5B, with a smaller vocabulary."""
    import transformers

    import tokenizer_fixtures

    tokenizer_fixtures.qwen2(folder, recipe)
    config = transformers.Qwen2Config(
        vocab_size=len(tokenizer_fixtures.load_reference(folder)),
        hidden_size=896,
        intermediate_size=4864,
        num_hidden_layers=24,
        num_attention_heads=14,
        num_key_value_heads=2,
        tie_word_embeddings=True,
    )
    return transformers.Qwen2ForCausalLM(config), {
        "eos_token_id": [2, 0],
        "repetition_penalty": 1.1,
    }


MAKERS = {f"{make.__name__}-random": make for make in (marian, m2m100, qwen2)}


def write(name: str, data: Path | None) -> Path:
    """Its folder, which is written on first use."""
    folder = FOLDER / name
    if (folder / "model.safetensors").exists():
        return folder

    import torch
    import transformers

    import tokenizer_fixtures

    corpus = [text for pair in newstest.sentence_pairs(data, None) for text in pair]
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    model, settings = MAKERS[name](folder, tokenizer_fixtures.Recipe(corpus, 12000, True))

    # A random model repeats itself. That tests little, and our drafts would turn it into speed.
    model.generation_config = transformers.GenerationConfig(no_repeat_ngram_size=2, **settings)
    model.save_pretrained(folder)
    (folder / "model.safetensors").chmod(0o644)
    return folder
