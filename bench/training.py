"""Training speed against PyTorch, for `builtin` and for the full-size classic model.

Both sides take AdamW steps with clipping, on the same network, batch size and cores. Our rate is
the one that transformer.train reports, which counts drawing the windows and, for `builtin`,
computing their guides. PyTorch gets one batch ready-made, so a second line charges it the time
of our guides too. torch.compile is tried for `builtin`, and with --full for the classic model.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import psycopg
import torch
from torch import Tensor, nn

import race
from classic import float_types

sys.path.append(str(Path(__file__).resolve().parent.parent / "tools"))
import builtin
from vanilla import FULL_SIZE, Vanilla

ROOT = Path(__file__).resolve().parent.parent
Rate = Callable[[], float]


@dataclass
class Contest:
    title: str
    base: str
    config: dict[str, Any]
    horizon: int
    source: str
    model: nn.Module
    loss: Callable[[], Tensor]
    peer_steps: int
    guide_seconds: float = 0


def output_of(program: str, *arguments: int) -> bytes:
    subprocess.run(["make", "-s", f"build/plain/{program}"], cwd=ROOT, check=True)
    return subprocess.check_output([ROOT / "build" / "plain" / program, *map(str, arguments)])


def full_size() -> Contest:
    """Direct decoding, because PyTorch's layers have no cache for decoding step by step."""
    model, batch = Vanilla({**FULL_SIZE, "decoding": "direct"}), 64
    walks = torch.randn(batch, FULL_SIZE["context"] + FULL_SIZE["horizon"]).cumsum(1)
    return Contest(
        "classic model, 44M parameters",
        "vanilla",
        {"decoding": "direct", "batch_size": batch, "max_steps": 80},
        FULL_SIZE["horizon"],
        "SELECT t, sum(sin(t * t)) OVER (ORDER BY t) AS v FROM generate_series(1, 20000) t",
        model,
        partial(model.loss, *walks.split([FULL_SIZE["context"], FULL_SIZE["horizon"]], 1)),
        peer_steps=4,
    )


def built_in() -> Contest:
    """Three weeks of hours forecast a day."""
    batch, context, horizon = 128, 504, 24
    lines = output_of("tools/brief", 300, 1).splitlines()
    briefing = next(
        b
        for b in map(json.loads, lines)
        if len(b["values"]) >= context and b["horizon"] == len(b["steps"]) == horizon
    )
    model = builtin.load(ROOT / "models" / "builtin")
    return Contest(
        "builtin",
        "builtin",
        {"context": context, "batch_size": batch, "max_steps": 40},
        horizon,
        "SELECT timestamp '2020-01-01' + i * interval '1 hour' AS t,"
        " sin(2 * pi() * i / 24) + sin(i * i) AS v FROM generate_series(1, 20000) i",
        model,
        partial(model.loss, builtin.collate([briefing] * batch)),
        peer_steps=15,
        guide_seconds=float(output_of("bench/guide_time", context, horizon)),
    )


# With the rounds that fit in a quick run.
CONTESTS: dict[str, tuple[Callable[[], Contest], int]] = {
    "builtin": (built_in, race.ROUNDS),
    "classic": (full_size, 2),
}


def our_rate(connection: psycopg.Connection, contest: Contest) -> float:
    with connection.transaction(force_rollback=True):
        [(rate,)] = connection.execute(
            "SELECT windows_per_second FROM transformer.train('bench_trained', %s, 't', 'v',"
            " %s::int, base => %s, config => %s::jsonb, max_time => '1 hour')",
            [contest.source, contest.horizon, contest.base, json.dumps(contest.config)],
        ).fetchall()
    return float(rate)


def peer_rates(contest: Contest, *, compiled: bool) -> dict[str, Rate]:
    parameters = list(contest.model.parameters())
    optimizer = torch.optim.AdamW(parameters, 1e-4, fused=True)

    def rate(loss: Callable[[], Tensor], dtype: torch.dtype) -> float:
        start = time.perf_counter()
        for _ in range(contest.peer_steps):
            optimizer.zero_grad()
            with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
                value = loss()
            torch.autograd.backward(value)
            nn.utils.clip_grad_norm_(parameters, 1, foreach=True)
            optimizer.step()
        windows = int(contest.config["batch_size"]) * contest.peer_steps
        return windows / (time.perf_counter() - start)

    losses = {"": contest.loss} | ({" compiled": torch.compile(contest.loss)} if compiled else {})
    return {
        str(dtype).removeprefix("torch.") + way: partial(rate, loss, dtype)
        for dtype in float_types()
        for way, loss in losses.items()
    }


def report(contest: Contest, threads: int, rates: dict[str, float]) -> None:
    peer = max(rate for side, rate in rates.items() if side != "ours")
    detail = ", ".join(f"{side} {rate:.1f}" for side, rate in rates.items())
    title = f"{contest.title}, {threads} thread(s)"
    race.report(title, rates["ours"] / peer, at_least=2, detail=detail)
    if contest.guide_seconds:
        race.report(
            "  if PyTorch computed the guides as fast as we do",
            rates["ours"] * (1 / peer + contest.guide_seconds / threads),
            detail=f"{contest.guide_seconds * 1e6:.0f} us a window",
        )


def main() -> None:
    parser = race.options(__doc__)
    parser.add_argument("--only", choices=CONTESTS)
    options = parser.parse_args()
    race.heading("Training, in windows a second")
    with race.connect() as connection:
        for name, (make, rounds) in CONTESTS.items():
            if options.only not in (None, name):
                continue
            contest = make()
            peers = peer_rates(contest, compiled=options.full or name == "builtin")
            sides: dict[str, Rate] = {"ours": partial(our_rate, connection, contest), **peers}
            for threads in race.each_thread_count(connection):
                for warm_up in peers.values():
                    warm_up()
                turns = [
                    {side: rate() for side, rate in sides.items()}
                    for _ in range(race.ROUNDS if options.full else rounds)
                ]
                rates = {side: statistics.median(turn[side] for turn in turns) for side in sides}
                report(contest, threads, rates)


if __name__ == "__main__":
    main()
