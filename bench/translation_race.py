"""The race that the translation benchmarks run, for one model."""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

import ctranslate2_peer
import newstest
import race

TARGET = 2


@dataclass
class Translator:
    name: str
    folder: Path
    prefix: str = ""
    fixed_length: int | None = None  # for random weights, whose output means nothing


@dataclass
class Heat:
    function: str
    beams: int
    sentences: int
    full_sentences: int | None  # None is all of them


HEATS = [
    Heat("translate_batch", 4, 32, None),
    Heat("translate_batch", 1, 64, None),
    Heat("translate_text", 4, 4, 200),
    Heat("translate_text", 1, 6, 200),
]


def run_heat(
    connection: psycopg.Connection, model: Translator, heat: Heat, pairs: list[tuple[str, str]]
) -> None:
    import sacrebleu
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model.folder)
    inputs = [tokenizer.convert_ids_to_tokens(tokenizer.encode(model.prefix + s)) for s, _ in pairs]
    options: dict[str, object] = {"beam_size": heat.beams, "length_penalty": 1}
    if length := model.fixed_length:
        options |= {"min_decoding_length": length, "max_decoding_length": length}
        options |= {"no_repeat_ngram_size": 2}
    task = ctranslate2_peer.Task(ctranslate2_peer.convert(model.folder), True, inputs, options)
    one_at_a_time = heat.function == "translate_text"
    call = f"{heat.function}(body, 'en', 'de', %s, %s, %s, split => false)"
    statement = f"SELECT {call} {'' if one_at_a_time else 'OVER ()'} FROM texts"
    newstest.store(connection, [source for source, _ in pairs])

    for threads in race.each_thread_count(connection):
        ours = race.query(connection, statement, model.name, heat.beams, model.fixed_length)
        peer, setting = ctranslate2_peer.fastest(task, threads, one_at_a_time)
        answers: dict[str, Any] = {}
        seconds = race.race({"ours": ours, "CTranslate2": peer}, answers=answers)
        work = f"{heat.function}, {len(pairs)} rows, {heat.beams} beams, {threads} threads"
        race.report_speedup(work, seconds, TARGET)
        print(f"    CTranslate2: {setting}")

    if not model.fixed_length:
        references = [[reference for _, reference in pairs]]
        texts = {
            "ours": [text for (text,) in answers["ours"]],
            "CTranslate2": [tokenizer.convert_tokens_to_string(t) for t in answers["CTranslate2"]],
        }
        scores = (
            f"{who} {sacrebleu.corpus_bleu(t, references).score:.1f}" for who, t in texts.items()
        )
        print("    BLEU:", ", ".join(scores))


def run(connection: psycopg.Connection, model: Translator, options: argparse.Namespace) -> None:
    # Left on, it would batch the plain calls too, and they would not be one row at a time.
    connection.execute("SET transformer.read_ahead = off")
    for heat in HEATS:
        count = heat.full_sentences if options.full else heat.sentences
        run_heat(connection, model, heat, newstest.sentence_pairs(options.data, count))
