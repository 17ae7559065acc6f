"""What transformer.train achieves with its defaults, on days later than any that it has seen.

By default: one minute of fine-tuning `builtin` on one electricity market. With --full: on three
markets, and ten minutes of the full-size classic model on the S&P 500.
"""

import csv
import gzip
import json
from pathlib import Path

import psycopg

import race

MARKETS = ["epf_np_hourly", "epf_be_hourly", "epf_fr_hourly"]
UNSEEN_HOURS = 365 * 24
UNSEEN_TRADING_DAYS = 500


def load_series(connection: psycopg.Connection, data: Path | None, name: str) -> list[str]:
    """Fills the table `observed`, and returns its times."""
    with gzip.open(race.data_file(data, f"{name}.csv.gz"), "rt") as file:
        rows = [(row["ts"], row["value"]) for row in csv.DictReader(file)]
    connection.execute("DROP TABLE IF EXISTS pg_temp.observed")
    connection.execute("CREATE TEMP TABLE observed (ts timestamp, value float8)")
    race.copy_rows(connection, "observed", rows)
    return [time for time, _ in rows]


def train(connection: psycopg.Connection, last_seen: str, horizon: int, options: list[str]) -> str:
    """`options` are the base, max_time and config."""
    [(steps, stopped)] = connection.execute(
        "SELECT steps, stopped FROM transformer.train('bench_trained', 'observed', 'ts', 'value',"
        " %s::int, as_of => %s::timestamp, base => %s, max_time => %s::interval,"
        " config => %s::jsonb, replace => true)",
        [horizon, last_seen, *options],
    ).fetchall()
    return f"{steps} steps, stopped: {stopped}"


def fine_tune(connection: psycopg.Connection, data: Path | None, market: str, config: str) -> None:
    times = load_series(connection, data, market)
    run = train(connection, times[-UNSEEN_HOURS - 1], 24, ["builtin", "1 minute", config])
    [(before,), (after,)] = connection.execute(
        "SELECT mae FROM (VALUES (1, 'builtin'), (2, 'bench_trained')) m (place, name),"
        " backtest('observed', 'ts', 'value', 24, model => name, origins => %s::int)"
        " ORDER BY place",
        [UNSEEN_HOURS // 24],
    ).fetchall()
    race.report(
        f"{market}: day-ahead error lowered by fine-tuning",
        100 * (1 - after / before),
        "%",
        at_least=5,
        detail=f"MAE {before:.3f} to {after:.3f}; {run}",
    )


def classic(connection: psycopg.Connection, data: Path | None, config: str) -> None:
    times = load_series(connection, data, "sp500_daily")
    run = train(connection, times[-UNSEEN_TRADING_DAYS - 3], 3, ["vanilla", "10 minutes", config])
    [(ours, naive, coverage)] = connection.execute(
        "SELECT sqrt(avg((actual - forecast) ^ 2)), sqrt(avg((actual - value) ^ 2)),"
        " avg((actual BETWEEN lower AND upper)::int)::float8"
        " FROM backtest_points('observed', 'ts', 'value', 3, model => 'bench_trained',"
        " origins => %s::int, stride => 1) p JOIN observed o ON o.ts = p.origin",
        [UNSEEN_TRADING_DAYS],
    ).fetchall()
    race.report(
        "S&P 500, classic model: RMSE over the last value's",
        ours / naive,
        at_most=1.03,
        detail=f"{ours:.2f} and {naive:.2f}; the 80% band covers {coverage:.0%}; {run}",
    )


def main() -> None:
    parser = race.options(__doc__)
    parser.add_argument("--only", nargs="+", choices=[*MARKETS, "sp500_daily"])
    parser.add_argument("--config", type=json.loads, default={}, help="JSON, in place of defaults")
    options = parser.parse_args()
    race.heading("Training with the defaults, scored on later days")
    with race.connect() as connection:
        for name in options.only or ([*MARKETS, "sp500_daily"] if options.full else MARKETS[:1]):
            if name in MARKETS:
                fine_tune(connection, options.data, name, json.dumps(options.config))
            else:
                classic(connection, options.data, json.dumps(options.config))
        connection.execute("SELECT transformer.drop_model('bench_trained')")


if __name__ == "__main__":
    main()
