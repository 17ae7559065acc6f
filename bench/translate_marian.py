"""Translation with Marian from English to German, against CTranslate2.

By default the checkpoint has opus-mt-en-de's shape and random weights, and both sides write the
same number of tokens for every sentence. With --repo it is a published one.
"""

import json
import sys
from pathlib import Path

import newstest
import race
import translation_race

STAND_IN = Path("build/bench/marian-random")
VOCABULARY = 58101
OUTPUT_TOKENS = 28


def write_tokenizer(folder: Path, data: Path | None) -> None:
    sys.path.append("tools")
    import tokenizer_fixtures

    corpus = [text for pair in newstest.sentence_pairs(data, None) for text in pair]
    recipe = tokenizer_fixtures.Recipe(corpus, size=12000, full_normalizer=True)
    pieces = tokenizer_fixtures.train_pieces(folder / "source.spm", recipe)
    (folder / "target.spm").write_bytes((folder / "source.spm").read_bytes())
    tokens = list(dict.fromkeys(["</s>", "<unk>", *pieces]))
    tokens += [f"▁word{number}" for number in range(len(tokens), VOCABULARY - 1)] + ["<pad>"]
    (folder / "vocab.json").write_text(json.dumps(tokenizer_fixtures.numbered(tokens)))
    tokenizer_fixtures.write_config(folder, "MarianTokenizer", source_lang="en", target_lang="de")


def write_stand_in(folder: Path, data: Path | None) -> None:
    import torch
    import transformers

    pad = VOCABULARY - 1
    tokens = {"pad_token_id": pad, "decoder_start_token_id": pad, "eos_token_id": 0}
    sizes = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
    config = transformers.MarianConfig(
        vocab_size=VOCABULARY,
        d_model=512,
        max_position_embeddings=512,
        activation_function="swish",
        scale_embedding=True,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
        **tokens,
    )
    torch.manual_seed(0)
    model = transformers.MarianMTModel(config)

    # A random model repeats itself, which our drafts would turn into speed that real text lacks.
    model.generation_config = transformers.GenerationConfig(
        bad_words_ids=[[pad]],
        renormalize_logits=True,
        min_new_tokens=OUTPUT_TOKENS,
        no_repeat_ngram_size=2,
        **tokens,
    )
    folder.mkdir(parents=True, exist_ok=True)
    write_tokenizer(folder, data)
    model.save_pretrained(folder)
    (folder / "model.safetensors").chmod(0o644)


if __name__ == "__main__":
    parser = race.options(__doc__)
    parser.add_argument("--repo", help="such as Helsinki-NLP/opus-mt-en-de")
    options = parser.parse_args()
    connection = race.connect()
    if not options.repo and not (STAND_IN / "model.safetensors").exists():
        write_stand_in(STAND_IN, options.data)
    repo, models = (
        (options.repo, options.models) if options.repo else (STAND_IN.name, STAND_IN.parent)
    )
    model = translation_race.Translator(
        race.load_model(connection, repo, models),
        race.checkpoint(repo, models),
        fixed_length=None if options.repo else OUTPUT_TOKENS,
    )
    race.heading(f"Translation: {model.name}")
    translation_race.run(connection, model, options)
