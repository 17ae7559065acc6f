"""Forecasts by the chronos-forecasting package, for sql/chronos.sql to compare with.

Without arguments it rebuilds the small random checkpoints in test/fixtures. Given checkpoint
folders, it compares each with the server that the PG* variables name.
"""

import argparse
import json
import subprocess
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from chronos import BaseChronosPipeline, Chronos2Model, Chronos3Config, Chronos3Model
from chronos.chronos2.config import Chronos2CoreConfig
from chronos.chronos_bolt import ChronosBoltModelForForecasting
from safetensors.torch import save_file
from transformers import T5Config

ROOT = Path(__file__).resolve().parent.parent
DECILES = [round(0.1 * i, 1) for i in range(1, 10)]
SMALL: dict[str, Any] = {"d_model": 32, "d_kv": 16, "d_ff": 40, "num_layers": 2, "num_heads": 2}
PATCHES = {"context_length": 160, "input_patch_size": 4, "input_patch_stride": 4}
ENCODER_ONLY = PATCHES | {
    "output_patch_size": 4,
    "max_output_patches": 5,
    "quantiles": [0.01, *DECILES, 0.99],
    "use_reg_token": True,
    "use_arcsinh": True,
}
TEXT = {
    "embed_dim": 4,
    "embedding_model_id": "unused",
    "max_series_tokens": 1,
    "max_position_row_tokens": 1,
}

Case = dict[str, Any]


def small_models() -> dict[str, Any]:
    bolt = T5Config(
        **SMALL,
        relative_attention_max_distance=20,
        decoder_start_token_id=0,
        chronos_config=PATCHES
        | {"prediction_length": 12, "quantiles": DECILES, "use_reg_token": True},
        chronos_pipeline_class="ChronosBoltPipeline",
    )
    second = Chronos2CoreConfig(
        **SMALL, chronos_config=ENCODER_ONLY, chronos_pipeline_class="Chronos2Pipeline"
    )
    return {
        "chronos_bolt": ChronosBoltModelForForecasting(bolt),
        "chronos2": Chronos2Model(second),
        "chronos3": Chronos3Model(Chronos3Config(**SMALL, chronos_config=ENCODER_ONLY)),
        "chronos3_text": Chronos3Model(
            Chronos3Config(**SMALL, chronos_config=ENCODER_ONLY, text_config=TEXT)
        ),
    }


def save_with_random_weights(model: Any, folder: Path) -> None:
    """Every tensor is drawn large enough that leaving it out would show."""
    tensors = {}
    for name, tensor in model.named_parameters():
        noise = torch.randn(tensor.shape)
        if "norm" in name or "gain" in name:
            noise = (0.5 if "q_norm" in name else 1) * (1 + 0.2 * noise)
        elif "relative" not in name and "signal" not in name:
            noise *= (0.3 if "output_patch" in name else 0.6) / tensor.shape[-1] ** 0.5
        tensors[name] = noise.half()
    folder.mkdir(exist_ok=True)
    model.config.architectures = [type(model).__name__]
    model.config.to_json_file(folder / "config.json")
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def make_cases(context: int, own_horizon: int, patch: int, covariates: bool) -> list[Case]:
    random = np.random.default_rng(0)

    def wave(length: int) -> np.ndarray:
        cycle = 8 * np.sin(np.arange(length) * 2 * np.pi / 12 + random.uniform(0, 6))
        return np.round(50 + cycle + random.normal(size=length).cumsum() * 0.4, 2)

    def with_gaps(values: np.ndarray) -> np.ndarray:
        values[2 * patch : 5 * patch] = values[-3] = np.nan
        return values

    cases: list[Case] = [
        {"name": "short", "values": wave(7), "horizon": 3},
        {"name": "past the context", "values": wave(context + 21), "horizon": patch + 1},
        {"name": "gaps", "values": with_gaps(wave(9 * patch + 1)), "horizon": patch},
        {"name": "resting on zero", "values": np.maximum(wave(37) - 50, 0), "horizon": 2},
        {"name": "long horizon", "values": wave(9 * patch + 2), "horizon": 2 * own_horizon + 3},
    ]
    for horizon in (patch + 1, own_horizon + 2) if covariates else ():
        length = 8 * patch + 3
        cases.append(
            {
                "name": f"covariates, {horizon} steps",
                "values": with_gaps(wave(length)),
                "horizon": horizon,
                "seen": with_gaps(wave(length))[::-1].copy(),
                "known": wave(length + horizon),
                "kind": random.choice(["open", "closed", "sale"], length + horizon),
            }
        )
    return cases


def reference(pipeline: Any, case: Case) -> list[list[float]]:
    """[horizon, levels], sorted."""
    length = len(case["values"])
    inputs: Any = torch.tensor(case["values"])
    if "known" in case:
        ahead = ("known", "kind")
        inputs = {
            "target": case["values"],
            "past_covariates": {"seen": case["seen"]} | {k: case[k][:length] for k in ahead},
            "future_covariates": {k: case[k][length:] for k in ahead},
        }
    options = {"clip_nonnegative": False} if "3" in type(pipeline).__name__ else {}
    quantiles = pipeline.predict([inputs], prediction_length=case["horizon"], **options)[0]
    by_step = quantiles.reshape(-1, case["horizon"]).T.sort().values
    return [[round(float(value), 4) for value in step] for step in by_step]


def expected_forecasts(folder: Path) -> str:
    pipeline: Any = BaseChronosPipeline.from_pretrained(folder, dtype=torch.float32)
    settings = pipeline.model.config.chronos_config
    cases = make_cases(
        settings["context_length"],
        pipeline.model_prediction_length,
        settings["input_patch_size"],
        covariates="prediction_length" not in settings,
    )
    for case in cases:
        case["quantiles"] = reference(pipeline, case)
    document = {"levels": settings["quantiles"], "cases": cases}
    text = json.dumps(document, default=np.ndarray.tolist, separators=(",", ":"))
    return text.replace("NaN", "null") + "\n"


def compare_with_server(folder: Path) -> None:
    with tempfile.NamedTemporaryFile("w") as expected:
        expected.write(expected_forecasts(folder))
        expected.flush()
        script = """
            CREATE EXTENSION IF NOT EXISTS transformer;
            BEGIN;
            SET transformer.precision = exact;
            SELECT transformer.load_model(:'fixture', :'folder', replace => true);
            \\i test/chronos_errors.psql
            TABLE errors;
        """
        variables = [f"fixture={folder.name}", f"folder={folder}", f"expected={expected.name}"]
        command = ["psql", "-Xq", "-vON_ERROR_STOP=1", *(f"-v{each}" for each in variables)]
        subprocess.run(command, input=script, text=True, cwd=ROOT, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", nargs="*", type=Path)
    checkpoints = parser.parse_args().checkpoints
    warnings.filterwarnings("ignore", "We recommend keeping")
    for folder in checkpoints:
        compare_with_server(folder.resolve())
    if not checkpoints:
        torch.manual_seed(0)
        for name, model in small_models().items():
            folder = ROOT / "test" / "fixtures" / name
            save_with_random_weights(model, folder)
            (folder / "expected.json").write_text(expected_forecasts(folder))


if __name__ == "__main__":
    main()
