"""What the benchmarks share: options, a connection, models, fair timing and the report.

A race is fair when both sides get the same checkpoint, inputs, options and cores, in one run,
interleaved. Our side is timed in SQL, reading a table; the peer has its data in memory.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psycopg

ROUNDS = 5
CORES = len(os.sched_getaffinity(0))

Work = Callable[[], Any]


def options(description: str | None) -> argparse.ArgumentParser:
    """The options that `make bench` may pass to any script. Add to them, then parse."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder of data sets")
    parser.add_argument("--models", type=Path, help="a folder of checkpoints, one folder each")
    parser.add_argument("--full", action="store_true", help="full sizes, which take longer")
    return parser


def may_use(*flags: str) -> bool:
    """Whether the processor has any of these extensions past AVX2, and the run is not held back."""
    present = Path("/proc/cpuinfo").read_text().split()
    return "TRANSFORMER_KERNELS" not in os.environ and any(flag in present for flag in flags)


def data_file(data: Path | None, name: str) -> Path:
    if data is None:
        sys.exit(f"This benchmark reads {name}: run `make bench DATASETS=folder`.")
    return data / name


def connect(conninfo: str = "") -> psycopg.Connection:
    """A connection, by default to the PG* variables' server, where only our threads add cores."""
    connection = psycopg.connect(conninfo, autocommit=True)
    connection.execute("CREATE EXTENSION IF NOT EXISTS transformer")
    connection.execute("SET max_parallel_workers_per_gather = 0")
    return connection


def checkpoint(repo: str, models: Path | None) -> Path:
    """The folder of a Hugging Face repository, for a peer: under `models`, or downloaded."""
    if models and (models / Path(repo).name).is_dir():
        return (models / Path(repo).name).resolve()
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "*.safetensors", "*.model", "*.spm", "*.txt"]
    return Path(snapshot_download(repo, allow_patterns=wanted))


def load_model(
    connection: psycopg.Connection, repo: str, models: Path | None, name: str | None = None
) -> str:
    """Loads a repository from its folder under `models`, or else pulls it. Returns its name."""
    name = name or Path(repo).name
    if models and (models / Path(repo).name).is_dir():
        folder = str(checkpoint(repo, models))
        connection.execute("SELECT transformer.load_model(%s, %s, replace => true)", [name, folder])
    else:
        connection.execute("SELECT transformer.pull_model(%s, %s, replace => true)", [repo, name])
    connection.execute("SELECT transformer.prewarm(%s)", [name])
    return name


def copy_rows(connection: psycopg.Connection, table: str, rows: Iterable[Sequence[object]]) -> None:
    with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
    connection.execute(f"VACUUM ANALYZE {table}")


def query(connection: psycopg.Connection, sql: str, *parameters: object) -> Work:
    """A query as a contestant. Calling it returns its rows."""
    return lambda: connection.execute(sql, parameters or None).fetchall()


def each_thread_count(connection: psycopg.Connection) -> Iterator[int]:
    """One thread, then all: set for the connection, and for PyTorch if it is in use."""
    for threads in sorted({1, CORES}):
        connection.execute(f"SET transformer.threads = {threads}")
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(threads)
        yield threads


def seconds_of(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(
    contestants: Mapping[str, Work], rounds: int = ROUNDS, answers: dict[str, Any] | None = None
) -> dict[str, float]:
    """Each contestant's median seconds. They take turns, after one turn each to warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(1 + rounds):
        for name, work in contestants.items():
            start = time.perf_counter()
            answer = work()
            seconds[name].append(time.perf_counter() - start)
            if answers is not None:
                answers[name] = answer
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def heading(title: str) -> None:
    print(f"\n== {title}", flush=True)


def report(
    work: str,
    figure: float,
    unit: str = "x",
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    detail: str = "",
) -> None:
    """Prints one figure beside its target, if it has one."""
    verdict = ""
    if at_least is not None:
        verdict = f"{'met' if figure >= at_least else 'MISSED'}: at least {at_least:g}{unit}"
    if at_most is not None:
        verdict = f"{'met' if figure <= at_most else 'MISSED'}: at most {at_most:g}{unit}"
    print(f"{work:<58} {figure:>9.2f}{unit:<4} {verdict:<24} {detail}".rstrip(), flush=True)


def report_speedup(work: str, seconds: Mapping[str, float], at_least: float | None = None) -> None:
    """Reports a race: how many times faster "ours" was than the fastest of the others."""
    fastest_peer = min(taken for name, taken in seconds.items() if name != "ours")
    detail = ", ".join(f"{name} {taken * 1000:.1f} ms" for name, taken in seconds.items())
    report(work, fastest_peer / seconds["ours"], at_least=at_least, detail=detail)
