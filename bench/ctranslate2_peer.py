"""CTranslate2 in int8, at whichever of its settings is fastest for the work on this machine.

It reads its choice of library from the environment once, so each choice has a process of its own.
It is given tokens and returns tokens: tokenizing is timed on our side only.
"""

import functools
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import race

CONVERTED = Path("build/bench/ctranslate2")

Tokens = list[list[str]]


@dataclass(frozen=True)
class Setting:
    environment: tuple[tuple[str, str], ...]
    workers: int  # batches in parallel, which share the threads
    threads: int
    batch: int


@dataclass(frozen=True)
class Task:
    folder: Path
    is_translation: bool
    inputs: Tokens
    options: dict[str, object]


def convert(checkpoint: Path) -> Path:
    folder = CONVERTED / checkpoint.name
    if not (folder / "model.bin").exists():
        from ctranslate2.converters import TransformersConverter

        TransformersConverter(str(checkpoint)).convert(str(folder), quantization="int8", force=True)
    return folder


def environments() -> list[tuple[tuple[str, str], ...]]:
    libraries = [(("CT2_USE_MKL", "0"),), (("CT2_USE_MKL", "1"), ("CT2_PACKED_GEMM", "1"))]
    if not race.may_use("avx512f"):
        return list(libraries)
    return libraries + [(*library, ("CT2_FORCE_CPU_ISA", "AVX512")) for library in libraries]


@functools.cache
def process(environment: tuple[tuple[str, str], ...]) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), set_variables, (environment,)
    )


def set_variables(environment: tuple[tuple[str, str], ...]) -> None:
    os.environ.update(environment)


@functools.cache
def engine(folder: Path, is_translation: bool, workers: int, threads: int) -> Any:
    import ctranslate2

    kind = ctranslate2.Translator if is_translation else ctranslate2.Generator
    return kind(
        str(folder), compute_type="int8", inter_threads=workers, intra_threads=threads // workers
    )


def run_here(task: Task, setting: Setting) -> Tokens:
    model = engine(task.folder, task.is_translation, setting.workers, setting.threads)
    options = task.options | {"max_batch_size": setting.batch}
    if task.is_translation:
        return [result.hypotheses[0] for result in model.translate_batch(task.inputs, **options)]
    return [result.sequences[0] for result in model.generate_batch(task.inputs, **options)]


def run(task: Task, setting: Setting) -> Tokens:
    return process(setting.environment).submit(run_here, task, setting).result()


def fastest(task: Task, threads: int, one_at_a_time: bool) -> tuple[Callable[[], Tokens], str]:
    """The task as a contestant, and its setting in words. Tries one choice after another."""

    limit = "max_decoding_length" if task.is_translation else "max_length"
    brief = replace(task, inputs=task.inputs[:1], options=task.options | {limit: 2})
    brief.options.pop("min_decoding_length", None)

    @functools.cache
    def seconds(setting: Setting, work: str = "whole") -> float:
        run(brief, setting)
        return race.seconds_of(lambda: run(task if work == "whole" else brief, setting))

    count = len(task.inputs)
    best = Setting((), 1, threads, 1 if one_at_a_time else min(32, count))

    # A library without kernels for this processor would take minutes over the whole task.
    choices = [replace(best, environment=choice) for choice in environments()]
    hopeless = 3 * min(seconds(choice, "brief") for choice in choices)
    choices = [choice for choice in choices if seconds(choice, "brief") < hopeless]
    best = min(choices, key=seconds) if len(choices) > 1 else choices[0]
    if one_at_a_time:
        best = min((replace(best, threads=used) for used in {1, threads}), key=seconds)
    else:
        layouts = {(1, min(batch, count)) for batch in (16, 32, 64)}
        layouts |= {(threads, min(batch, -(-count // threads))) for batch in (16, 32, 64)}
        best = min((replace(best, workers=w, batch=b) for w, b in sorted(layouts)), key=seconds)
    variables = " ".join(f"{name}={value}" for name, value in best.environment)
    layout = f"{best.threads} threads in {best.workers} workers, batches of {best.batch}"
    return lambda: run(task, best), f"{variables}, {layout}"
