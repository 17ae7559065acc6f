"""Backtests the default model on traded and electricity prices, for docs/prices.md."""

import gzip
import re
from dataclasses import dataclass
from pathlib import Path

import psycopg

import race

GUIDE = Path(__file__).parent.parent / "docs" / "prices.md"
HEADER = """\
| prices | series | horizon | origins | skill | better / worse | direction | 80% band |
|---|--:|---|--:|--:|--:|--:|--:|"""


@dataclass(frozen=True)
class Prices:
    title: str
    file: str
    horizon: int
    unit: str
    origins: int = 200
    with_covariates: bool = False


TRADED = [
    Prices("US stocks", "stocks_a_daily", 5, "days"),
    Prices("S&P 500", "sp500_daily", 5, "days"),
    Prices("Euro exchange rates", "fx_a_daily", 5, "days"),
    Prices("Brent and WTI oil", "oil_daily", 5, "days"),
    Prices("Gold", "gold_monthly", 3, "months"),
]
ELECTRICITY = [
    Prices(market + (", with `known_cols`" if known else ""), file, 24, "hours", 364, known)
    for market, file in [
        ("Nord Pool", "epf_np_hourly"),
        ("Belgium", "epf_be_hourly"),
        ("France", "epf_fr_hourly"),
    ]
    for known in (False, True)
]


def load(connection: psycopg.Connection, path: Path) -> list[str]:
    """Fills the table `prices`, and returns its columns after series, ts and value."""
    with gzip.open(path, "rt") as file:
        covariates = file.readline().strip().split(",")[3:]
        numbers = ", ".join(f"{name} float8" for name in ["value", *covariates])
        connection.execute(f"CREATE TEMP TABLE prices (series text, ts timestamp, {numbers})")
        with connection.cursor().copy("COPY prices FROM STDIN (FORMAT csv)") as copy:
            copy.write(file.read())
    return covariates


def measure(connection: psycopg.Connection, data: Path | None, prices: Prices) -> str:
    covariates = load(connection, race.data_file(data, f"{prices.file}.csv.gz"))
    [(series, origins, skill, better, worse, direction, coverage)] = connection.execute(
        """SELECT count(skill), min(origins), avg(skill),
            count(*) FILTER (WHERE p_value < 0.05 AND skill > 0),
            count(*) FILTER (WHERE p_value < 0.05 AND skill < 0), avg(direction), avg(coverage)
        FROM backtest('prices', 'ts', 'value', %s::int, '{series}', origins => %s::int,
                      known_cols => %s::text[])""",
        [prices.horizon, prices.origins, covariates if prices.with_covariates else None],
    )
    connection.execute("DROP TABLE pg_temp.prices")
    return (
        f"| {prices.title} | {series} | {prices.horizon} {prices.unit} | {origins} | {skill:+.3f} "
        f"| {better} / {worse} | {direction:.0%} | {coverage:.0%} |"
    )


if __name__ == "__main__":
    parser = race.options(__doc__)
    parser.add_argument("--write", action="store_true", help="also update the guide's tables")
    arguments = parser.parse_args()
    race.heading("Backtests on prices")
    with race.connect() as session:
        tables = [
            "\n".join([HEADER, *(measure(session, arguments.data, prices) for prices in group)])
            for group in (TRADED, ELECTRICITY)
        ]
    print(*tables, sep="\n\n")
    if arguments.write:
        old_table = re.escape(HEADER) + r"(\n\|.*)*"
        GUIDE.write_text(re.sub(old_table, lambda _: tables.pop(0), GUIDE.read_text()))
