#!/usr/bin/env python3
"""Write a tiny, nearly random checkpoint of each text family into test/fixtures/<family>/.

Beside it goes expected.json: what transformers makes of it in float32. Run
tools/tokenizer_fixtures.py first; folders without tokenizer files are tested on token ids alone.
"""

import json
import random
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import save_file
from torch.nn.utils.rnn import pad_sequence

from tokenizer_fixtures import CORPUS, FIXTURES

PROMPTS = ["The cat eats the", "Hello", "Prices rise in the morning and fall in the evening."]

Json = dict[str, Any]
Pretrained = Any


@dataclass
class Fixture:
    config: Json
    generation: Json
    stored_as: torch.dtype = torch.float16
    renamed: dict[str, str] = field(default_factory=dict)  # prefixes, as published files have them


def bart_like(model_type: str, vocabulary: int, **rest: object) -> Json:
    sides = {"layers": 2, "attention_heads": 4, "ffn_dim": 48}
    config: Json = {f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sides.items()}
    config |= {"model_type": model_type, "vocab_size": vocabulary, "d_model": 32}
    return config | {"max_position_embeddings": 256, "is_encoder_decoder": True} | rest


def t5_like(**rest: object) -> Json:
    config = {"model_type": "t5", "vocab_size": 296, "d_model": 32, "d_kv": 8, "d_ff": 48}
    config |= {"num_layers": 2, "num_heads": 3, "relative_attention_max_distance": 20}
    return config | {"is_encoder_decoder": True} | T5_TOKENS | rest


def llama_like(model_type: str, vocabulary: int, **rest: object) -> Json:
    config = {"model_type": model_type, "vocab_size": vocabulary, "hidden_size": 32}
    config |= {"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    config |= {"intermediate_size": 48, "max_position_embeddings": 512}
    return config | {"tie_word_embeddings": True} | rest


T5_TOKENS = {"decoder_start_token_id": 0, "eos_token_id": 1, "pad_token_id": 0}
T5_TASKS = {
    f"translation_en_to_{code}": {
        "early_stopping": True,
        "max_length": 300,
        "num_beams": 4,
        "prefix": f"translate English to {language}: ",
    }
    for code, language in {"de": "German", "fr": "French", "ro": "Romanian"}.items()
}
MARIAN_TOKENS = {"decoder_start_token_id": 192, "eos_token_id": 0, "pad_token_id": 192}
MARIAN = MARIAN_TOKENS | {"activation_function": "swish", "scale_embedding": True}
MARIAN_SEARCH = {"bad_words_ids": [[192]], "forced_eos_token_id": 0, "renormalize_logits": True}
BART_TOKENS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
BART_SEARCH = {"forced_bos_token_id": 0, "forced_eos_token_id": 2, "no_repeat_ngram_size": 3}
BART_SEARCH |= {"num_beams": 4, "length_penalty": 2, "min_length": 6, "early_stopping": True}

# transformers gives a padding token no position, and a trained model never writes one.
M2M100_SEARCH = BART_TOKENS | {"max_length": 200, "suppress_tokens": [1]}
LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 128}
LLAMA3_ROPE |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}

FAMILIES = {
    "marian": Fixture(
        bart_like("marian", 193, **MARIAN),
        MARIAN_TOKENS | MARIAN_SEARCH | {"num_beams": 4, "max_length": 256},
    ),
    "marian_two_vocabularies": Fixture(
        bart_like(
            "marian", 200, share_encoder_decoder_embeddings=False, decoder_vocab_size=193, **MARIAN
        ),
        MARIAN_TOKENS | MARIAN_SEARCH,
    ),
    "t5": Fixture(t5_like(task_specific_params=T5_TASKS), T5_TOKENS),
    "flan_t5": Fixture(
        t5_like(feed_forward_proj="gated-gelu", tie_word_embeddings=False)
        | {"num_layers": 3, "num_decoder_layers": 2},
        T5_TOKENS,
    ),
    "bart": Fixture(
        bart_like("bart", 440, **BART_TOKENS), BART_TOKENS | BART_SEARCH, renamed={"model.": ""}
    ),
    "m2m100": Fixture(
        bart_like("m2m_100", 349, **BART_TOKENS),
        M2M100_SEARCH | {"num_beams": 5, "early_stopping": True},
    ),
    "nllb": Fixture(
        bart_like("m2m_100", 444, **BART_TOKENS),
        M2M100_SEARCH,
        renamed={"model.shared.": "model.decoder.embed_tokens."},
    ),
    "gpt2": Fixture(
        {"model_type": "gpt2", "vocab_size": 440, "n_embd": 32, "n_head": 4, "n_layer": 2}
        | {"n_positions": 256, "bos_token_id": 0, "eos_token_id": 0},
        {"bos_token_id": 0, "eos_token_id": 0},
        renamed={"transformer.": ""},
    ),
    "llama": Fixture(
        llama_like("llama", 440, head_dim=16, rope_theta=500.0, rope_scaling=LLAMA3_ROPE),
        {"bos_token_id": 0, "eos_token_id": 1},
        torch.bfloat16,
    ),
    "llama2": Fixture(
        llama_like("llama", 496, tie_word_embeddings=False, attention_bias=True, mlp_bias=True)
        | {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 1000.0}},
        {"bos_token_id": 1, "eos_token_id": 2},
    ),
    "qwen2": Fixture(
        llama_like("qwen2", 448, rope_theta=1e6),
        {"bos_token_id": 0, "eos_token_id": [2, 0], "repetition_penalty": 1.1},
        torch.bfloat16,
    ),
    "qwen3": Fixture(llama_like("qwen3", 200, head_dim=16), {"eos_token_id": 2}, torch.bfloat16),
}

# Each is tried on top of every checkpoint's own settings.
VARIATIONS: list[Json] = [
    {},
    {"num_beams": 1},
    {"num_beams": 2, "early_stopping": False},
    {"num_beams": 4, "early_stopping": True, "length_penalty": 0.0},
    {"num_beams": 3, "early_stopping": "never", "length_penalty": 1.5},
    {"num_beams": 3, "repetition_penalty": 1.6, "renormalize_logits": True},
    {"num_beams": 1, "repetition_penalty": 1.6, "min_new_tokens": 9},
    {"num_beams": 5, "no_repeat_ngram_size": 1, "renormalize_logits": True},
    {"num_beams": 1, "no_repeat_ngram_size": 2, "suppress_tokens": [*range(40, 150)]},
]


def model_class(config: Json) -> Pretrained:
    if config.get("is_encoder_decoder"):
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


def load_tokenizer(folder: Path) -> Pretrained:
    has_one = (folder / "tokenizer_config.json").exists()
    return transformers.AutoTokenizer.from_pretrained(folder) if has_one else None


def phrases(folder: Path, chance: random.Random) -> list[list[int]]:
    tokenizer = load_tokenizer(folder)
    if tokenizer is None:
        return [[chance.randrange(4, 190) for _ in range(chance.randint(4, 18))] for _ in range(24)]
    texts = [" ".join(line.split()[start : start + 5]) for line in CORPUS for start in (0, 4)]
    return [tokenizer(text, add_special_tokens=False).input_ids[:18] for text in texts]


def nudge(model: Pretrained, fixture: Fixture, samples: list[list[int]]) -> None:
    """A few steps on short phrases. A purely random model repeats one token and never ends."""
    end = torch.tensor(fixture.generation["eos_token_id"]).flatten()[0].item()
    rows = [torch.tensor([*ids, end]) for ids in samples]
    labels = pad_sequence(rows, batch_first=True, padding_value=-100)
    ids = torch.where(labels < 0, end, labels)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(50):
        optimizer.zero_grad()
        model(input_ids=ids, labels=labels).loss.backward()
        optimizer.step()


def random_weights(folder: Path, fixture: Fixture) -> dict[str, torch.Tensor]:
    """Weights large enough for every part of the network to matter."""
    config = transformers.AutoConfig.from_pretrained(folder)
    model = model_class(fixture.config).from_config(config).eval()
    if fixture.config.get("tie_word_embeddings") is False:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.data.clone())
    tensors = {name: p.data for name, p in model.named_parameters() if p.requires_grad}
    if hasattr(model, "final_logits_bias"):
        tensors["final_logits_bias"] = model.final_logits_bias
    for name, tensor in tensors.items():
        tensor.normal_(1 if tensor.dim() == 1 and name.endswith("weight") else 0, 0.15)
    if config.model_type == "t5":
        tensors["shared.weight"] *= 6  # T5 starts its embedding near 1, and scales its output down
    with torch.enable_grad():
        nudge(model, fixture, phrases(folder, random.Random(0)))
    return tensors


def write_checkpoint(folder: Path, fixture: Fixture) -> None:
    def published(name: str) -> str:
        for old, new in fixture.renamed.items():
            name = name.replace(old, new, 1) if name.startswith(old) else name
        return name

    (folder / "config.json").write_text(json.dumps(fixture.config, indent=1) + "\n")
    (folder / "generation_config.json").write_text(json.dumps(fixture.generation) + "\n")
    tensors = random_weights(folder, fixture)
    stored = {published(name): tensor.to(fixture.stored_as) for name, tensor in tensors.items()}
    save_file(stored, folder / "model.safetensors", {"format": "pt"})


def generated(model: Pretrained, ids: list[int], limit: int, settings: Json) -> list[int]:
    batch = torch.tensor([ids])
    mask = torch.ones_like(batch)
    output = model.generate(batch, attention_mask=mask, max_new_tokens=limit, **settings)[0]
    new: list[int] = output[1 if model.config.is_encoder_decoder else len(ids) :].tolist()
    return new


def searches(model: Pretrained, variations: list[Json], chance: random.Random) -> list[Json]:
    cases = []
    for variation in variations:
        settings = dict(variation)
        if own := model.generation_config.suppress_tokens:
            settings["suppress_tokens"] = own + settings.get("suppress_tokens", [])
        for length in (1, 6, 30):
            ids = [chance.randrange(4, 190) for _ in range(length)]
            limit = chance.choice([7, 16, 24])
            output = generated(model, ids, limit, settings)
            cases.append({"settings": settings, "ids": ids, "max_tokens": limit, "output": output})
    return cases


def first_step(model: Pretrained, ids: list[int]) -> Json:
    """The likeliest next tokens, and the first stack's attention in layer 2, head 3."""
    inputs = {"input_ids": torch.tensor([ids])}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = torch.tensor([[model.config.decoder_start_token_id]])
    result = model(**inputs, output_attentions=True)
    logits = result.logits[0, -1]
    best = logits.topk(5).indices
    attentions = result.get("encoder_attentions") or result.attentions
    return {
        "ids": ids,
        "best": best.tolist(),
        "logits": [round(x, 5) for x in logits[best].tolist()],
        "probabilities": [round(x, 6) for x in logits.softmax(0)[best].tolist()],
        "last_query": [round(x, 5) for x in attentions[1][0, 2, -1].tolist()],
    }


def completions(model: Pretrained, folder: Path) -> list[Json]:
    tokenizer = load_tokenizer(folder)
    if tokenizer is None or model.config.model_type == "m2m_100":
        return []
    plain = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
    cases = []
    for prompt in PROMPTS:
        ids = tokenizer(prompt).input_ids
        before = [] if model.config.is_encoder_decoder else ids
        whole = tokenizer.decode(before + generated(model, ids, 12, {}), **plain)
        text = whole[len(tokenizer.decode(before, **plain)) :].replace("\0", "")
        cases.append({"prompt": prompt, "text": text} | first_step(model, ids))
    return cases


def write_fixture(folder: Path, fixture: Fixture) -> None:
    folder.mkdir(exist_ok=True)
    torch.manual_seed(0)
    chance = random.Random(0)
    write_checkpoint(folder, fixture)
    model = model_class(fixture.config).from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    expected = {
        "searches": searches(model, VARIATIONS, chance),
        "first_steps": [first_step(model, [chance.randrange(4, 190) for _ in range(40)])],
        "completions": completions(model, folder),
    }
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    for name in sys.argv[1:] or FAMILIES:
        write_fixture(FIXTURES / name, FAMILIES[name])
