"""The classic price model in PyTorch: the reference for the extension's `vanilla` family."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

FULL_SIZE: dict[str, Any] = {
    "context": 20,
    "horizon": 3,
    "d_model": 512,
    "heads": 8,
    "d_ff": 2048,
    "encoder_layers": 6,
    "decoder_layers": 6,
    "decoding": "iterative",
    "quantiles": [0.1, 0.5, 0.9],
}


class Vanilla(nn.Transformer):
    def __init__(self, config: dict[str, Any]) -> None:
        width = config["d_model"]
        super().__init__(
            width,
            config["heads"],
            config["encoder_layers"],
            config["decoder_layers"],
            config["d_ff"],
            dropout=0.0,
            batch_first=True,
            norm_first=config.get("norm_first", False),
        )
        self.config = config
        self.embedding = nn.Linear(1, width)
        self.head = nn.Linear(width, len(config["quantiles"]))

    def embed(self, values: Tensor) -> Tensor:
        rates = 10000 ** (-torch.arange(0, self.d_model, 2) / self.d_model)
        angles = torch.arange(values.shape[1])[:, None] * rates
        positions = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
        return positions + self.embedding(values[..., None])

    def decode(self, inputs: Tensor, memory: Tensor) -> Tensor:
        mask = self.generate_square_subsequent_mask(inputs.shape[1])
        return self.head(self.decoder(self.embed(inputs), memory, mask))

    def scaled(self, windows: Tensor, steps: int) -> Tensor:
        """[batch, context] to [batch, steps, quantiles], both relative to the last value."""
        memory = self.encoder(self.embed(windows))
        inputs = torch.zeros(len(windows), steps)
        if self.config["decoding"] == "iterative":
            median = self.config["quantiles"].index(0.5)
            with torch.no_grad():
                for step in range(1, steps):
                    inputs[:, step] = self.decode(inputs[:, :step], memory)[:, -1, median]
        return self.decode(inputs, memory)

    def forecast(self, windows: Tensor, steps: int) -> Tensor:
        last, scale = windows[:, -1:], windows.std(1, correction=0, keepdim=True)
        quantiles = self.scaled(((windows - last) / scale).float(), steps)
        return last[..., None] + scale[..., None] * quantiles.sort().values

    def loss(self, windows: Tensor, actuals: Tensor) -> Tensor:
        last, scale = windows[:, -1:], windows.std(1, correction=0, keepdim=True)
        quantiles = self.scaled(((windows - last) / scale).float(), actuals.shape[1])
        miss = ((actuals - last) / scale)[..., None] - quantiles
        return (miss * (torch.tensor(self.config["quantiles"]) - (miss < 0).float())).mean()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.json").write_text(json.dumps({"model_type": "vanilla", **self.config}))
        save_file(self.state_dict(), folder / "model.safetensors")

    @classmethod
    def load(cls, folder: Path) -> "Vanilla":
        model = cls(json.loads((folder / "config.json").read_text()))
        model.load_state_dict(load_file(folder / "model.safetensors"))
        return model.eval()
