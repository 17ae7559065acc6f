"""Greedy completion with SmolLM2-135M against llama.cpp and CTranslate2; a first call's cost."""

import os
import statistics
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg

import ctranslate2_peer
import llama_cpp_peer
import newstest
import race

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Heat:
    prompts: list[str]
    tokens: int
    one_at_a_time: bool
    target: float


def agreement(texts: list[str], exact: list[str]) -> float:
    """The share of the float32 text that comes before the first difference."""
    shared = (os.path.commonprefix(pair) for pair in zip(texts, exact, strict=True))  # noqa: RUF071
    return sum(map(len, shared)) / sum(map(len, exact))


def run_heat(connection: psycopg.Connection, name: str, folder: Path, heat: Heat) -> None:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = [tokenizer.encode(prompt) for prompt in heat.prompts]
    tokens = [tokenizer.convert_ids_to_tokens(one) for one in ids]
    options: dict[str, object] = {"max_length": heat.tokens, "include_prompt_in_result": False}
    task = ctranslate2_peer.Task(ctranslate2_peer.convert(folder), False, tokens, options)
    call = (
        "complete(body, %s, %s)" if heat.one_at_a_time else "complete_batch(body, %s, %s) OVER ()"
    )
    ours = race.query(connection, f"SELECT {call} FROM texts", name, heat.tokens)
    newstest.store(connection, heat.prompts)

    for threads in race.each_thread_count(connection):
        peer, setting = ctranslate2_peer.fastest(task, threads, heat.one_at_a_time)
        llama = llama_cpp_peer.fastest(
            folder, ids, heat.tokens, threads, 1 if heat.one_at_a_time else len(ids)
        )
        answers: dict[str, Any] = {}
        seconds = race.race(
            {"ours": ours, "CTranslate2": peer, "llama.cpp": llama}, answers=answers
        )
        work = f"{call.split('(')[0]}, {len(ids)} prompts, {heat.tokens} tokens, {threads} threads"
        race.report_speedup(work, seconds, heat.target)
        print(f"    CTranslate2: {setting}")

    with connection.transaction():
        connection.execute("SET LOCAL transformer.precision = exact")
        exact = [text for (text,) in ours()]
    answers["ours"] = [text for (text,) in answers["ours"]]
    answers["CTranslate2"] = list(map(tokenizer.convert_tokens_to_string, answers["CTranslate2"]))
    answers["llama.cpp"] = list(map(tokenizer.decode, answers["llama.cpp"]))
    shares = (f"{who} {agreement(texts, exact):.0%}" for who, texts in answers.items())
    print("    text equal to float32's:", ", ".join(shares))


def first_call(name: str) -> None:
    extra = []
    for _ in range(2 * race.ROUNDS - 1):
        with psycopg.connect(autocommit=True) as fresh:
            call = race.query(fresh, "SELECT complete('The cat eats the', %s, 2)", name)
            extra.append(
                race.seconds_of(call) - statistics.median(race.seconds_of(call) for _ in range(3))
            )
    work = "first call on a new connection, over a warm one"
    race.report(work, statistics.median(extra) * 1000, " ms", at_most=20)


def main() -> None:
    options = race.options(__doc__).parse_args()
    connection = race.connect()
    name = race.load_model(connection, REPO, options.models)
    folder = race.checkpoint(REPO, options.models)
    race.heading(f"Completion: {name}")
    first_call(name)

    # Left on, it would batch the plain calls too, and they would not be one row at a time.
    connection.execute("SET transformer.read_ahead = off")
    for heat in (
        Heat(newstest.prompts(options.data, 64), 64 if options.full else 12, False, 2),
        Heat(
            newstest.prompts(options.data, 32 if options.full else 2),
            64 if options.full else 32,
            True,
            1.2,
        ),
    ):
        run_heat(connection, name, folder, heat)


if __name__ == "__main__":
    main()
