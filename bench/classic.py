"""The full-size classic model as a window function over real prices, against batched PyTorch."""

import csv
import gzip
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psycopg
import torch
from torch import Tensor

import race

sys.path.append(str(Path(__file__).resolve().parent.parent / "tools"))
from vanilla import FULL_SIZE, Vanilla

CONTEXT = FULL_SIZE["context"]
BATCHES = [16, 64]
WORST_LOSS = 1.01
SQL = """
    SELECT forecast(day, close, 1, 'bench_classic') OVER (ORDER BY day ROWS 19 PRECEDING)
    FROM bench_prices ORDER BY day OFFSET 19"""


def float_types() -> list[torch.dtype]:
    """bfloat16 is emulated, and far slower, on a CPU without instructions for it."""
    return [torch.float32, *([torch.bfloat16] if race.may_use("avx512_bf16", "bf16") else [])]


def medians(model: Vanilla, dtype: torch.dtype, batch: int, windows: Tensor) -> Tensor:
    median = model.config["quantiles"].index(0.5)
    with torch.inference_mode(), torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        return torch.cat([model.forecast(part, 1)[:, 0, median] for part in windows.split(batch)])


def quantized(model: Vanilla) -> Vanilla:
    """PyTorch's dynamic int8. Its fused layers cannot run it, so this copy is left in train()."""
    with warnings.catch_warnings(action="ignore"):
        copy: Vanilla = torch.ao.quantization.quantize_dynamic(model)  # type: ignore[no-untyped-call]
    return copy.train()


def peers(model: Vanilla, windows: Tensor) -> dict[str, Callable[[], Tensor]]:
    settings = {str(dtype).removeprefix("torch."): (model, dtype) for dtype in float_types()}
    settings["int8"] = (quantized(model), torch.float32)
    return {
        f"{name} x{batch}": partial(medians, *setting, batch, windows)
        for name, setting in settings.items()
        for batch in BATCHES
    }


def trained(connection: psycopg.Connection, table: str) -> Vanilla:
    """Trains bench_classic briefly, as errors mean nothing for random weights, and exports it."""
    connection.execute(
        "SELECT transformer.train('bench_classic', %s, horizon => 3, base => 'vanilla',"
        """ config => '{"max_steps": 25, "batch_size": 32}', replace => true)""",
        [table],
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        connection.execute("SELECT transformer.export_model('bench_classic', %s)", [folder])
        return Vanilla.load(Path(folder))


def main() -> None:
    options = race.options(__doc__).parse_args()
    count = 512 if options.full else 128
    with gzip.open(race.data_file(options.data, "sp500_daily.csv.gz"), "rt") as file:
        rows = [(row["ts"], float(row["value"])) for row in csv.DictReader(file)]
    earlier, rows = rows[-5000 : -count - CONTEXT], rows[-count - CONTEXT :]
    closes = torch.tensor([close for _, close in rows], dtype=torch.float64)
    windows, actuals = closes[:-1].unfold(0, CONTEXT, 1), closes[CONTEXT:]

    race.heading(f"The classic model over {count} windows of the S&P 500, next value")
    with race.connect() as connection:
        for table, content in (("bench_earlier", earlier), ("bench_prices", rows[:-1])):
            connection.execute(f"CREATE TEMP TABLE {table} (day date, close float8)")
            race.copy_rows(connection, table, content)
        model = trained(connection, "bench_earlier")

        def ours() -> Tensor:
            return torch.tensor([row[0][0] for row in connection.execute(SQL)], dtype=torch.float64)

        contestants = {"ours": ours, **peers(model, windows)}
        errors = {name: (work() - actuals).abs().mean() for name, work in contestants.items()}
        losses = {name: float(error / errors["float32 x64"]) for name, error in errors.items()}
        detail = ", ".join(f"{name} {loss:.4f}" for name, loss in losses.items())
        race.report("error over float32's", losses["ours"], at_most=WORST_LOSS, detail=detail)
        fair = {n: w for n, w in contestants.items() if n == "ours" or losses[n] <= WORST_LOSS}
        for threads in race.each_thread_count(connection):
            seconds = race.race(fair)
            each = {name: taken / count for name, taken in seconds.items()}
            floats = {name: taken for name, taken in each.items() if "int8" not in name}
            race.report_speedup(f"a window, {threads} thread(s)", each, at_least=2)
            race.report_speedup("  against PyTorch's float types alone", floats)
        connection.execute("SELECT transformer.drop_model('bench_classic')")


if __name__ == "__main__":
    main()
