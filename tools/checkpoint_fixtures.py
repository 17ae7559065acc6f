"""Writes test/fixtures/formats: the same tensors in each way that they are published.

Element i of every tensor, in row-major order, is (i % 17 - 8) / 4, which is exact in 16 bits.
"""

import json
import shutil
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import MarianMTModel

FIXTURES = Path(__file__).resolve().parent.parent / "test" / "fixtures"
FORMATS = FIXTURES / "formats"

State = dict[str, Tensor]
Saver = Callable[[State, Path], None]


def pattern(*shape: int) -> Tensor:
    return ((torch.arange(torch.Size(shape).numel()) % 17 - 8) / 4).reshape(shape)


def views() -> State:
    shared = pattern(6, 4)
    flat = torch.cat([torch.full((3,), 99.0), pattern(10), pattern(2, 5).flatten()])
    spaced = torch.full((4, 6), 99.0)
    spaced[:, ::2] = pattern(4, 3)
    return OrderedDict(
        {
            "shared.weight": shared,
            "encoder.embed_tokens.weight": shared,
            "lm_head.weight": shared,
            "bfloat16": pattern(3, 7).bfloat16(),
            "float16": pattern(5).half(),
            "parameter": torch.nn.Parameter(pattern(300)),
            "scalar": pattern(),
            "empty": pattern(0, 3),
            "offset.late": flat[13:].view(2, 5),
            "offset.soon": flat[3:13],
            "permuted": pattern(2, 3, 4).half().permute(2, 0, 1).contiguous().permute(1, 2, 0),
            "spaced": spaced[:, ::2],
            "transposed": pattern(5, 7).T.contiguous().T,
            "positions": torch.arange(5)[None],
            "mask": torch.ones(3, dtype=torch.bool),
            "h.0.attn.bias": torch.ones(1, 1, 2, 2),
        }
    )


def save_safetensors(state: State, path: Path) -> None:
    aliases = {"encoder.embed_tokens.weight", "lm_head.weight"}
    save_file(
        {n: t.detach().contiguous().clone() for n, t in state.items() if n not in aliases}, path
    )


def save_legacy(state: State, path: Path) -> None:
    torch.save(state, path, _use_new_zipfile_serialization=False)


def save_deflated(state: State, path: Path) -> None:
    torch.save(state, path, pickle_protocol=4)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def new_folder(name: str) -> Path:
    folder = FORMATS / name
    folder.mkdir(parents=True)
    (folder / "config.json").write_text("{}\n")
    return folder


def save_shards(state: State, path: Path, save: Saver) -> None:
    names = list(state)
    weight_map: dict[str, str] = {}
    for number, part in enumerate([names[: len(names) // 2], names[len(names) // 2 :]], 1):
        shard = path.with_stem(f"{path.stem}-{number:05}-of-00002")
        save({name: state[name] for name in part}, shard)
        weight_map |= dict.fromkeys(part, shard.name)
    Path(f"{path}.index.json").write_text(json.dumps({"weight_map": weight_map}) + "\n")


class Code:
    def __reduce__(self) -> tuple[object, tuple[str]]:
        return print, ("this must not run",)


def main() -> None:
    shutil.rmtree(FORMATS, ignore_errors=True)
    save_safetensors(views(), new_folder("safetensors") / "model.safetensors")
    save_shards(views(), new_folder("safetensors_shards") / "model.safetensors", save_safetensors)
    torch.save(views(), new_folder("zip") / "pytorch_model.bin")
    save_shards(views(), new_folder("zip_shards") / "pytorch_model.bin", torch.save)
    save_deflated(views(), new_folder("deflated") / "pytorch_model.bin")
    save_legacy(views(), new_folder("legacy") / "pytorch_model.bin")
    torch.save({"weight": pattern(2), "code": Code()}, new_folder("code") / "pytorch_model.bin")
    torch.save({"weight": pattern(2).double()}, new_folder("float64") / "pytorch_model.bin")
    torch.save({"weight": pattern(1).expand(10**9)}, new_folder("expanded") / "pytorch_model.bin")

    # A real state dictionary, with its tied embeddings, as the opus-mt repositories have it.
    marian = new_folder("marian_shards")
    for name in "config.json", "generation_config.json":
        shutil.copy(FIXTURES / "marian" / name, marian)
    state = MarianMTModel.from_pretrained(FIXTURES / "marian").state_dict()
    save_shards(state, marian / "pytorch_model.bin", save_legacy)


if __name__ == "__main__":
    main()
