"""Runs the PyTorch code of docs/training.md against a server, in both directions.

A model that PyTorch trained is loaded, and one that the server trained is exported. Each must
forecast alike on both sides. Run it as: tools/private-server run python tools/check_vanilla.py
"""

import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import psycopg
import torch

PAGE = Path(__file__).resolve().parent.parent / "docs" / "training.md"
TOLERANCE = 1e-4


def difference(connection: psycopg.Connection, name: str, model: Any) -> float:
    """The worst, over the spread of the window."""
    window = 100 + torch.randn(20, dtype=torch.float64).cumsum(0)
    rows = connection.execute(
        "SELECT quantiles FROM forecast_series(%s::int[], %s::float8[], 3, %s,"
        " quantiles => %s::float8[])",
        [list(range(len(window))), window.tolist(), name, model.config["quantiles"]],
    )
    ours = torch.tensor([quantiles for (quantiles,) in rows], dtype=torch.float64)
    return float((ours - model(window[None])[0].detach()).abs().max() / window.std())


def main() -> None:
    define, train, read = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    page: dict[str, Any] = {}
    with tempfile.TemporaryDirectory() as folder, psycopg.connect() as connection:
        os.chdir(folder)
        Path(folder).chmod(0o777)  # the server exports into it
        exec(define + train, page)
        files = list(page["folder"].iterdir())
        connection.execute("CREATE EXTENSION IF NOT EXISTS transformer")
        connection.execute("SET transformer.precision = exact")
        connection.execute(
            "SELECT transformer.load_model('theirs', %s::text[], %s::bytea[])",
            [[file.name for file in files], [file.read_bytes() for file in files]],
        )
        loaded = difference(connection, "theirs", page["model"])

        page["folder"] = Path(folder) / "ours"
        connection.execute(
            """SELECT transformer.train('ours',
                'SELECT t, 9 + sin(t) AS v FROM generate_series(1, 500) t', 't', 'v', 3,
                base => 'vanilla', config => '{"d_model": 32, "max_steps": 30}')"""
        )
        connection.execute("SELECT transformer.export_model('ours', %s)", [str(page["folder"])])
        exec(read, page)
        exported = difference(connection, "ours", page["model"])
        connection.rollback()
    print(f"Loaded: within {loaded:.1e} of the spread. Exported: within {exported:.1e}.")
    sys.exit(not (loaded < TOLERANCE and exported < TOLERANCE))


if __name__ == "__main__":
    main()
