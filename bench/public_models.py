"""Chronos models in SQL against PyTorch, ONNX Runtime and OpenVINO, on electricity prices.

A peer's setting takes part only if its error is within 1% of float32's, as ours must be. Each
setting is first tried at several batch sizes, and the fastest that qualifies runs in the race.
"""

import csv
import gzip
import logging
import tempfile
import warnings
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import openvino
import pandas as pd
import psycopg
import torch
from chronos import BaseChronosPipeline, Chronos2Model
from onnxruntime.quantization import QuantType, quantize_dynamic

import race

HORIZON = 24
MODELS = {
    "tiny": "amazon/chronos-bolt-tiny",
    "small": "amazon/chronos-bolt-small",
    "2": "amazon/chronos-2",
}
SERIES = {"tiny": 256, "small": 48, "2-small": 48, "2": 12}  # at context 512, unless --full
BOUND = 1.01
JUDGED_SERIES = 250

Predict = Callable[[np.ndarray], np.ndarray]


class Medians(torch.nn.Module):
    """A Chronos model as a function from histories to medians, which can be exported."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.median = model.config.chronos_config["quantiles"].index(0.5)
        self.options = {"num_output_patches": 2} if isinstance(model, Chronos2Model) else {}
        model.instance_norm.forward = self.standardise
        model.encoder._construct_and_invert_group_time_mask = self.mask_other_series

    @staticmethod
    def mask_other_series(groups: torch.Tensor, *_: object) -> torch.Tensor:
        """Chronos-2's own multiplies booleans, which OpenVINO refuses."""
        return (groups[:, None] != groups[None, :]).float()[None, None] * -1e30

    def standardise(self, x: torch.Tensor, _: object = None) -> tuple[torch.Tensor, Any]:
        """The model's own needs operators that ONNX lacks, for missing values that we lack."""
        centre = x.mean(-1, keepdim=True)
        spread = (x - centre).square().mean(-1, keepdim=True).sqrt()
        x = (x - centre) / spread
        if self.model.instance_norm.use_arcsinh:
            x = x.sign() * (x.abs() + (x * x + 1).sqrt()).log()
        return x, (centre, spread)

    def forward(self, context: torch.Tensor) -> torch.Tensor:
        quantiles: torch.Tensor = self.model(context=context, **self.options).quantile_preds
        return quantiles[:, self.median, :HORIZON].float()


def small_chronos2(models: Path | None, folder: Path) -> Path:
    """Chronos-2-small's shape with random weights, if it is not among the checkpoints."""
    if models and (models / "chronos-2-small").is_dir():
        return models / "chronos-2-small"
    config = Chronos2Model.config_class.from_pretrained(race.checkpoint("amazon/chronos-2", models))
    config.update({"d_model": 512, "d_ff": 2048, "num_heads": 8, "num_layers": 6})
    torch.manual_seed(0)
    Chronos2Model(config).save_pretrained(folder / "chronos-2-small")
    folder.chmod(0o755)
    (folder / "chronos-2-small" / "model.safetensors").chmod(0o644)
    print("Chronos-2-small has random weights here: its errors mean little, and it is not sparse.")
    return folder / "chronos-2-small"


def windows(data: Path | None, count: int, context: int) -> np.ndarray:
    with gzip.open(race.data_file(data, "epf_fr_hourly.csv.gz"), "rt") as file:
        prices = np.array([float(row["value"]) for row in csv.DictReader(file)], np.float32)
    starts = np.linspace(0, len(prices) - context - HORIZON, count).astype(int)
    return np.stack([prices[start : start + context + HORIZON] for start in starts])


def exported(checkpoint: Path, example: np.ndarray, folder: Path) -> dict[str, Path]:
    pipeline = BaseChronosPipeline.from_pretrained(checkpoint, attn_implementation="eager")
    model = Medians(pipeline.inner_model).eval()
    paths = {name: folder / f"{name}.onnx" for name in ("float32", "int8")}
    batch = {0: torch.export.Dim.DYNAMIC}
    torch.onnx.export(
        model, (torch.tensor(example),), paths["float32"], dynamic_shapes=[batch], verbose=False
    )
    quantize_dynamic(
        paths["float32"],
        paths["int8"],
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range=not race.may_use("avx512_vnni", "avx_vnni"),  # else its sums saturate
        weight_type=QuantType.QInt8,
    )
    return paths


def peers(model: Medians, paths: dict[str, Path], threads: int) -> dict[str, Predict]:
    def in_torch(x: np.ndarray, bfloat16: bool) -> np.ndarray:
        with torch.inference_mode(), torch.autocast("cpu", enabled=bfloat16):
            return np.asarray(model(torch.from_numpy(x)))

    def in_onnx(path: Path) -> Predict:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = onnxruntime.InferenceSession(path, options)
        return lambda x: session.run(None, {"context": x})[0]

    compiled = openvino.compile_model(paths["float32"], "CPU", {"INFERENCE_NUM_THREADS": threads})
    found: dict[str, Predict] = {
        "PyTorch float32": partial(in_torch, bfloat16=False),
        "ONNX Runtime float32": in_onnx(paths["float32"]),
        "ONNX Runtime int8": in_onnx(paths["int8"]),
        "OpenVINO": lambda x: compiled(x)[0],
    }
    if torch.cpu.get_capabilities().get("avx512_bf16"):
        found["PyTorch bfloat16"] = partial(in_torch, bfloat16=True)
    return found


def in_batches(predict: Predict, histories: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate(
        [predict(histories[at : at + size]) for at in range(0, len(histories), size)]
    )


def fastest(candidates: dict[str, Predict], histories: np.ndarray) -> tuple[str, race.Work]:
    sample = histories[: max(16384 // histories.shape[1], 1)]
    trials = []
    for name, predict in candidates.items():
        for size in {max(len(sample) // 4, 1), len(sample)}:
            work = partial(in_batches, predict, sample, size)
            trials.append((min(race.seconds_of(work) for _ in range(3)), name, size))
    _, name, size = min(trials)
    return name, partial(in_batches, candidates[name], histories, size)


def fill_table(connection: psycopg.Connection, table: str, histories: np.ndarray) -> None:
    connection.execute(f"DROP TABLE IF EXISTS {table}")
    connection.execute(f"CREATE TABLE {table} (item_id int, timestamp timestamp, target float8)")
    times = [datetime(2020, 1, 1) + timedelta(hours=i) for i in range(histories.shape[1])]
    rows = (
        (i, *at) for i, row in enumerate(histories.tolist()) for at in zip(times, row, strict=True)
    )
    race.copy_rows(connection, table, rows)


def round_trip(connection: psycopg.Connection, pipeline: Any) -> None:
    rows = connection.execute("TABLE many", binary=True).fetchall()
    history = pd.DataFrame(rows, columns=["item_id", "timestamp", "target"])
    result = pipeline.predict_df(history, prediction_length=HORIZON)
    with connection.cursor().copy("COPY results FROM STDIN (FORMAT csv)") as copy:
        columns = ["item_id", "timestamp", "0.5", "0.1", "0.9"]
        copy.write(result[columns].to_csv(header=False, index=False))


def race_model(connection: psycopg.Connection, folder: Path, cases: np.ndarray, work: Path) -> None:
    histories, actuals = np.ascontiguousarray(cases[:, :-HORIZON]), cases[:, -HORIZON:]
    name = race.load_model(connection, folder.name, folder.parent)
    pipeline: Any = BaseChronosPipeline.from_pretrained(folder)
    model = Medians(BaseChronosPipeline.from_pretrained(folder).inner_model).eval()
    paths = exported(folder, histories[:2], work)
    fill_table(connection, "many", histories)
    fill_table(connection, "one", histories[:1])
    call = f"forecast('{{}}', 'timestamp', 'target', {HORIZON}, '{{{{item_id}}}}', '{name}')"
    many = f"SELECT forecast FROM {call.format('many')} ORDER BY series::int, step"
    insert = f"""INSERT INTO results
                 SELECT series::int, local_ts, forecast, lower, upper FROM {call.format("many")}"""

    race.heading(f"{name}, {len(histories)} series of {histories.shape[1]}")
    some = slice(None, None, max(len(histories) // JUDGED_SERIES, 1))
    medians = {"ours": np.reshape(race.query(connection, many)(), actuals.shape)[some]}
    for peer, predict in peers(model, paths, race.CORES).items():
        medians[peer] = in_batches(predict, np.ascontiguousarray(histories[some]), 8)
    errors = {peer: np.abs(values - actuals[some]).mean() for peer, values in medians.items()}
    errors = {peer: error / errors["PyTorch float32"] for peer, error in errors.items()}
    print("error against float32's:", ", ".join(f"{k} {v:.4f}" for k, v in errors.items()))

    for threads in race.each_thread_count(connection):
        fit = {k: v for k, v in peers(model, paths, threads).items() if errors[k] <= BOUND}
        for table, series, target, rounds in (
            ("many", histories, 2, 5),
            ("one", histories[:1], 4, 15),
        ):
            peer, run = fastest(fit, series)
            ours = race.query(connection, f"SELECT count(forecast) FROM {call.format(table)}")
            seconds = race.race({"ours": ours, peer: run}, rounds)
            race.report_speedup(f"{len(series)} series, {threads} threads", seconds, target)
    seconds = race.race(
        {
            "ours": lambda: connection.execute(insert),
            "predict_df": partial(round_trip, connection, pipeline),
        }
    )
    race.report_speedup(f"table in, table out, {race.CORES} threads", seconds, 10)


def main() -> None:
    parser = race.options(__doc__)
    parser.add_argument("--only", nargs="+", choices=SERIES, default=list(SERIES))
    parser.add_argument("--contexts", nargs="+", type=int, default=[512, 2048])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    with race.connect() as connection, tempfile.TemporaryDirectory() as work:
        connection.execute(
            """CREATE TEMP TABLE results (item_id int, timestamp timestamp,
                                          forecast float8, lower float8, upper float8)"""
        )
        for size in options.only:
            if size in MODELS:
                folder = race.checkpoint(MODELS[size], options.models)
            else:
                folder = small_chronos2(options.models, Path(work))
            for context in options.contexts:
                count = 1000 if options.full else SERIES[size] * 512 // context
                race_model(connection, folder, windows(options.data, count, context), Path(work))
        connection.execute("DROP TABLE many, one")


if __name__ == "__main__":
    main()
