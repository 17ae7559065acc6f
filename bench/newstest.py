"""The text benchmarks' inputs: sentences of newstest2014, and prompts cut from them."""

import gzip
from pathlib import Path

import psycopg

import race

PROMPT_WORDS = 12


def sentence_pairs(data: Path | None, count: int | None) -> list[tuple[str, str]]:
    """English and German: `count` pairs spread evenly over the set, or all of it."""
    with gzip.open(
        race.data_file(data, "newstest2014_en_de.tsv.gz"), "rt", encoding="utf8"
    ) as file:
        rows = [line.rstrip("\n").split("\t") for line in file][1:]
    count = min(count or len(rows), len(rows))
    return [(row[0], row[1]) for row in (rows[i * len(rows) // count] for i in range(count))]


def prompts(data: Path | None, count: int) -> list[str]:
    """The starts of sentences, each at least one word short of its end."""
    sentences = [source.split() for source, _ in sentence_pairs(data, count)]
    return [" ".join(words[: min(PROMPT_WORDS, max(1, len(words) - 1))]) for words in sentences]


def store(connection: psycopg.Connection, texts: list[str]) -> None:
    """Fills the table texts(id, body)."""
    connection.execute("CREATE TEMP TABLE IF NOT EXISTS texts (id int, body text); TRUNCATE texts")
    race.copy_rows(connection, "texts", enumerate(texts))
