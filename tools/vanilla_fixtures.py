"""Writes test/fixtures/vanilla and vanilla_direct: two tiny classic models and PyTorch's numbers.

Each is trained for a moment on waves and random walks, so that its forecasts are sensible.
expected.json holds windows with their forecasts, and the losses of ten AdamW steps on them.
vanilla_stepped holds the weights of `vanilla` after those steps.
"""

import json
from pathlib import Path

import torch
from torch import Tensor

from vanilla import Vanilla

FIXTURES = Path(__file__).resolve().parent.parent / "test" / "fixtures"
CONTEXT = 20
HORIZON = 5
SHARED = {
    "context": CONTEXT,
    "horizon": HORIZON,
    "quantiles": [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99],
}
SHAPES = {
    "vanilla": {"d_model": 16, "heads": 2, "d_ff": 40, "encoder_layers": 2, "decoder_layers": 2},
    "vanilla_direct": {
        "d_model": 18,
        "heads": 3,
        "d_ff": 25,
        "encoder_layers": 1,
        "decoder_layers": 2,
        "norm_first": True,
    },
}
ADAMW = {"learning_rate": 0.001, "weight_decay": 0.1, "clip": 0.5}


def draw(count: int) -> tuple[Tensor, Tensor]:
    """Windows and the values that follow them."""
    time = torch.arange(CONTEXT + HORIZON)
    wave = torch.sin(time * (0.2 + torch.rand(count, 1)) + 7 * torch.rand(count, 1))
    walk = torch.randn(count, len(time)).cumsum(1)
    series = 100 + walk + 20 * wave * (torch.rand(count, 1) < 0.4)
    rounded = series.double().round(decimals=2)
    return rounded[:, :CONTEXT], rounded[:, CONTEXT:]


def train(model: Vanilla, batches: list[tuple[Tensor, Tensor]], rate: float) -> list[float]:
    groups = [
        {"params": [p for p in model.parameters() if p.dim() == 2]},
        {"params": [p for p in model.parameters() if p.dim() == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(groups, rate, (0.9, 0.99), weight_decay=ADAMW["weight_decay"])
    losses = []
    for batch in batches:
        optimizer.zero_grad()
        loss = model.loss(*batch)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), ADAMW["clip"])
        optimizer.step()
        losses.append(loss.item())
    return losses


def write(name: str, decoding: str) -> Vanilla:
    torch.manual_seed(0)
    model = Vanilla({**SHARED, **SHAPES[name], "decoding": decoding})
    train(model, [draw(64) for _ in range(300)], 0.005)
    train(model, [draw(64) for _ in range(50)], 0.001)
    model.save(FIXTURES / name)

    windows, actuals = draw(6)
    expected = {
        "windows": windows.tolist(),
        "actuals": actuals.tolist(),
        "quantiles": model.forecast(windows, HORIZON).round(decimals=6).tolist(),
        "adamw": ADAMW,
        "losses": train(model, [(windows, actuals)] * 10, ADAMW["learning_rate"]),
    }
    (FIXTURES / name / "expected.json").write_text(json.dumps(expected) + "\n")
    return model


if __name__ == "__main__":
    write("vanilla", "iterative").save(FIXTURES / "vanilla_stepped")
    write("vanilla_direct", "direct")
