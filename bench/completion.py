"""Greedy completion with SmolLM2-135M against llama.cpp and CTranslate2; and a first call's cost.

llama.cpp takes part if llama-server is on the PATH.
"""

import contextlib
import functools
import os
import shutil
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


def llama_cpp(address: str, ids: list[list[int]], heat: Heat) -> list[str]:
    batches = [[one] for one in ids] if heat.one_at_a_time else [ids]
    return [
        text for batch in batches for text in llama_cpp_peer.complete(address, batch, heat.tokens)
    ]


def faster_llama_cpp(
    stack: contextlib.ExitStack, folder: Path, threads: int, ids: list[list[int]], heat: Heat
) -> race.Work:
    """With or without flash attention."""
    choices = {}
    for flash in ("on", "off"):
        slots = 1 if heat.one_at_a_time else len(ids)
        server = llama_cpp_peer.server(llama_cpp_peer.convert(folder), threads, slots, flash)
        work = functools.partial(llama_cpp, stack.enter_context(server), ids, heat)
        choices[race.seconds_of(work)] = work
    return choices[min(choices)]


def agreement(texts: list[str], exact: list[str]) -> float:
    """The share of the float32 text that comes before the first difference."""
    shared = (os.path.commonprefix(pair) for pair in zip(texts, exact, strict=True))  # noqa: RUF071
    return sum(map(len, shared)) / sum(map(len, exact))


def run_heat(connection: psycopg.Connection, name: str, folder: Path, heat: Heat) -> None:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = [tokenizer.encode(prompt) for prompt in heat.prompts]
    tokens = [tokenizer.convert_ids_to_tokens(one) for one in ids]
    options = {"max_length": heat.tokens, "include_prompt_in_result": False}
    task = ctranslate2_peer.Task(ctranslate2_peer.convert(folder), False, tokens, options)
    call = (
        "complete(body, %s, %s)" if heat.one_at_a_time else "complete_batch(body, %s, %s) OVER ()"
    )
    ours = race.query(connection, f"SELECT {call} FROM texts", name, heat.tokens)
    newstest.store(connection, heat.prompts)

    for threads in race.each_thread_count(connection):
        with contextlib.ExitStack() as stack:
            peer, setting = ctranslate2_peer.fastest(task, threads, heat.one_at_a_time)
            contestants = {"ours": ours, "CTranslate2": peer}
            if shutil.which(llama_cpp_peer.PROGRAM):
                contestants["llama.cpp"] = faster_llama_cpp(stack, folder, threads, ids, heat)
            answers: dict[str, Any] = {}
            seconds = race.race(contestants, answers=answers)
        work = f"{call.split('(')[0]}, {len(ids)} prompts, {heat.tokens} tokens, {threads} threads"
        race.report_speedup(work, seconds, heat.target)
        print(f"    CTranslate2: {setting}")

    with connection.transaction():
        connection.execute("SET LOCAL transformer.precision = exact")
        exact = [text for (text,) in ours()]
    answers["ours"] = [text for (text,) in answers["ours"]]
    answers["CTranslate2"] = list(map(tokenizer.convert_tokens_to_string, answers["CTranslate2"]))
    shares = (f"{who} {agreement(texts, exact):.0%}" for who, texts in answers.items())
    print("    text equal to float32's:", ", ".join(shares))


def first_call(name: str) -> None:
    extra = []
    for _ in range(2 * race.ROUNDS - 1):
        with psycopg.connect(autocommit=True) as fresh:
            call = race.query(fresh, "SELECT complete('The cat eats the', %s, 2)", name)
            extra.append(race.seconds_of(call) - statistics.median(race.seconds_of(call) for _ in range(3)))
    work = "first call on a new connection, over a warm one"
    race.report(work, statistics.median(extra) * 1000, " ms", at_most=20)


def main() -> None:
    options = race.options(__doc__).parse_args()
    connection = race.connect()
    name = race.load_model(connection, REPO, options.models)
    folder = race.checkpoint(REPO, options.models)
    race.heading(f"Completion: {name}")
    if not shutil.which(llama_cpp_peer.PROGRAM):
        print(f"Skipping llama.cpp: {llama_cpp_peer.PROGRAM} is not on the PATH.")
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
