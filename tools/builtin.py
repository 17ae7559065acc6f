"""The built-in forecaster's network in PyTorch: the reference for the extension's `builtin` family.

It starts from briefings, the inputs that src/series/briefing.c makes of a series. The program
tools/brief.c prints those as JSON.
"""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

GUIDES = 50
LEVELS = torch.tensor(
    [0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.975, 0.99]
)
LEVEL_WEIGHTS = torch.tensor([2, 2, 1.5, 1, 1, 1, 1, 2, 1, 1, 1, 1, 1.5, 2, 2])
HALF_GAPS = torch.tensor([0.28, 0.31, 0.38, 0.6, 0.55, 0.55, 0.8])
PENALTY_RATES = torch.tensor([2.0, 3.0, 3.0])
CONTROLS = [GUIDES, 3, 2, 1, 1, 7, 7]
OVERSHOOT = 0.3

Batch = dict[str, Tensor]


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.RMSNorm(width, eps=1e-6)
        self.input = nn.Linear(width, 3 * width, bias=False)
        self.output = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor, allowed: Tensor | None, memory: Tensor | None = None) -> Tensor:
        """Causal if `allowed`, a mask over the keys, is None."""
        width, weight = x.shape[-1], self.input.weight
        normed = self.norm(x)
        query = normed @ weight[:width].T
        key, value = ((normed if memory is None else memory) @ weight[width:].T).chunk(2, -1)
        query, key, value = (
            t.unflatten(-1, (self.heads, -1)).transpose(1, 2) for t in (query, key, value)
        )
        mixed = nn.functional.scaled_dot_product_attention(
            query, key, value, allowed, is_causal=allowed is None
        )
        return x + self.output(mixed.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, *, normed: bool) -> None:
        super().__init__()
        self.norm = nn.RMSNorm(inputs, eps=1e-6) if normed else nn.Identity()
        self.input = nn.Linear(inputs, hidden)
        self.output = nn.Linear(hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.input(self.norm(x)).relu())


class Stack(nn.Module):
    def __init__(self, config: dict[str, Any], layers: int, blocks: list[str]) -> None:
        super().__init__()
        width = config["d_model"]
        self.norm = nn.RMSNorm(width, eps=1e-6)
        self.layers = nn.ModuleList(
            nn.ModuleDict(
                {block: Attention(width, config["heads"]) for block in blocks}
                | {"feed_forward": FeedForward(width, config["d_ff"], width, normed=True)}
            )
            for _ in range(layers)
        )

    def forward(self, x: Tensor, patches: Tensor, memory: Tensor | None = None) -> Tensor:
        for layer in self.layers:
            assert isinstance(layer, nn.ModuleDict)
            x = layer["self"](x, patches if memory is None else None)
            if memory is not None:
                x = layer["cross"](x, patches, memory)
            x = x + layer["feed_forward"](x)
        return self.norm(x)


class Embedding(nn.Module):
    def __init__(self, inputs: int, width: int, places: int) -> None:
        super().__init__()
        self.input = nn.Linear(inputs, width)
        self.places = nn.Parameter(torch.zeros(places, width))

    def forward(self, rows: Tensor, places: Tensor) -> Tensor:
        return self.input(rows) + self.places[places]


class Builtin(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        width, head = config["d_model"], config["d_head"]
        self.summary = FeedForward(2 * GUIDES + 44, config["d_ff"], width, normed=False)
        self.patch = Embedding(60, width, 8)
        self.encoder = Stack(config, config["encoder_layers"], ["self"])
        self.span = Embedding(2 * GUIDES + 4, width, 12)
        self.decoder = Stack(config, config["decoder_layers"], ["self", "cross"])
        self.step = nn.ModuleDict({"input": nn.Linear(GUIDES + 22, width)})
        sizes = {"input": (width, head), "middle": (head, head), "output": (head, sum(CONTROLS))}
        self.head = nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()})

    def forward(self, batch: Batch) -> Tensor:
        """[all steps of all cases, levels]: departures from the guides' blend, in its scale."""
        summary = self.summary(batch["summary"])[:, None]
        places = batch["patch_places"]
        patches = (places >= 0)[:, None, None]
        memory = self.encoder(self.patch(batch["patches"], places) + summary, patches)
        spans = self.span(batch["spans"], torch.arange(batch["spans"].shape[1])) + summary
        spans = self.decoder(spans, patches, memory)
        x = self.step["input"](batch["inputs"]) + spans[batch["case"], batch["span"]]
        x = self.head["output"](self.head["middle"](self.head["input"](x).relu()).relu())

        logits, rates, gains, shift, width, below, above = x.float().split(CONTROLS, -1)
        logits = logits - ((PENALTY_RATES + rates)[..., None] * batch["penalties"]).sum(1)
        median = (logits.softmax(-1) * batch["departures"]).sum(-1, keepdim=True)
        median = median + 0.4 * (shift + (gains * batch["trends"]).sum(-1, keepdim=True))
        below, above = (
            (HALF_GAPS * (width + gaps).clamp(-9, 6).exp()).cumsum(-1)
            for gaps in (below.flip(-1), above)
        )
        return torch.cat([median - below.flip(-1), median, median + above], -1)

    def forecast(self, batch: Batch) -> Tensor:
        """[all steps of all cases, levels], in the series' own units."""
        standard = batch["blend"] + batch["scale"] * self(batch).double()
        standard = standard.clamp(batch["floor"], batch["ceiling"])
        return (batch["centre"] + batch["spread"] * standard).sort().values

    def loss(self, batch: Batch) -> Tensor:
        """The mean over cases, as the extension's trainer has it."""
        scale = batch["scale"]
        value = ((batch["actual"] - batch["centre"]) / batch["spread"]).float()
        floor, ceiling, target = (
            (v - batch["blend"]) / scale for v in (batch["floor"], batch["ceiling"], value)
        )
        target = target + OVERSHOOT * (
            (value >= batch["ceiling"] - 1e-5).float() - (value <= batch["floor"] + 1e-5).float()
        )
        quantiles = self(batch)
        within = quantiles.clamp(floor, ceiling)
        past = quantiles - within
        miss = target - within - past * OVERSHOOT / (OVERSHOOT + past.abs())
        pinball = 2 * LEVEL_WEIGHTS * miss * (LEVELS - (miss < 0).float()) * scale / (scale + 0.002)
        steps = batch["case"].bincount()
        losses = torch.zeros(len(steps)).index_add(0, batch["case"], pinball.mean(-1)) / steps
        return (losses.clamp(max=4) + 4 * (losses.clamp(min=4) / 4).log()).mean()


def collate(briefings: list[dict[str, Any]]) -> Batch:
    """Pads the patches and spans of several briefings, and joins their steps."""
    batch = {"summary": torch.tensor([briefing["summary"] for briefing in briefings])}
    for key in ("patches", "patch_places", "spans"):
        rows = [torch.tensor(briefing[key]) for briefing in briefings]
        batch[key] = pad_sequence(rows, batch_first=True, padding_value=-1)
    steps = [
        briefing | step | {"case": index}
        for index, briefing in enumerate(briefings)
        for step in briefing["steps"]
    ]
    for key in ("inputs", "departures", "trends", "penalties", "span", "case"):
        batch[key] = torch.tensor([step[key] for step in steps])
    for key in ("blend", "scale", "floor", "ceiling"):
        batch[key] = torch.tensor([[step[key]] for step in steps], dtype=torch.float32)
    for key in ("centre", "spread", "actual"):
        batch[key] = torch.tensor([[step[key]] for step in steps], dtype=torch.float64)
    return batch


def load(folder: Path) -> Builtin:
    model = Builtin(json.loads((folder / "config.json").read_text()))
    model.load_state_dict(load_file(folder / "model.safetensors"))
    return model
