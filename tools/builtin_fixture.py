"""Writes test/fixtures/builtin.json: what PyTorch makes of a few series with the shipped weights.

`make builtin-fixture` runs it. Run that whenever the weights or the briefing change.
"""

import json
import sys
from pathlib import Path

import torch

import builtin

ROOT = Path(__file__).parent.parent


def main() -> None:
    model = builtin.load(ROOT / "models/builtin")
    cases = []
    for briefing in map(json.loads, sys.stdin):
        batch = builtin.collate([briefing])
        with torch.no_grad():
            quantiles, loss = model.forecast(batch).tolist(), model.loss(batch).item()
        steps = [
            {"step": step["step"], "actual": step["actual"], "quantiles": row}
            for step, row in zip(briefing["steps"], quantiles, strict=True)
        ]
        case = {key: briefing[key] for key in ("values", "periods", "horizon", "spread")}
        cases.append(json.dumps(case | {"loss": loss, "steps": steps}, separators=(",", ":")))
    (ROOT / "test/fixtures/builtin.json").write_text('{"cases": [\n' + ",\n".join(cases) + "\n]}\n")


if __name__ == "__main__":
    main()
