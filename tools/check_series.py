"""Forecasts every series in a folder of `series,ts,value` files (*.csv.gz) with default options.

Each series must have status ok. Its last rows are withheld, and the forecast must run through their
times in order: it may add a time only where the file has a holiday or a gap, and none on a weekday
or at an hour that the series never uses. Connects by the PG* variables.
"""

import gzip
import sys
from datetime import datetime
from pathlib import Path

import psycopg

HELD = 12


def load(connection: psycopg.Connection, path: Path) -> None:
    with gzip.open(path, "rt") as lines:
        header = next(lines)
        others = "".join(f", other{i} text" for i in range(header.count(",") - 2))
        connection.execute("DROP TABLE IF EXISTS pg_temp.file")
        connection.execute(
            f"CREATE TEMP TABLE file (series text, ts timestamp, value float8{others})"
        )
        with connection.cursor().copy("COPY file FROM STDIN (FORMAT csv)") as copy:
            copy.write(lines.read())


def fault(times: list[datetime], forecast: list[datetime]) -> str | None:
    held = times[-HELD:]
    within = [time for time in forecast if time <= held[-1]]
    hours = {(time.weekday(), time.time()) for time in times}
    if missed := [time for time in held if time not in within]:
        return f"{missed[0]} is not forecast"
    if len(within) > HELD + 3:
        return f"{len(within)} steps are forecast for {HELD} rows"
    if closed := [time for time in within if (time.weekday(), time.time()) not in hours]:
        return f"{closed[0]} is forecast but closed"
    return None


def check(connection: psycopg.Connection) -> list[str]:
    faults = [
        f"{series}: {status}"
        for series, status in connection.execute(
            "SELECT series, status FROM forecast('file', id_cols => '{series}')"
            " WHERE status <> 'ok'"
        )
    ]
    history = f"""SELECT series, ts, value FROM (
        SELECT *, row_number() OVER (PARTITION BY series ORDER BY ts DESC) AS age,
               count(*) OVER (PARTITION BY series) AS total FROM file) aged
        WHERE age > {HELD} AND total > 2 * {HELD}"""
    rows = connection.execute(
        """SELECT series, times, forecast
           FROM (SELECT series, array_agg(ts ORDER BY ts) AS times FROM file GROUP BY 1) files
           JOIN (SELECT series, array_agg(local_ts ORDER BY step) AS forecast
                 FROM forecast(%s, horizon => 24, id_cols => '{series}') GROUP BY 1) forecasts
           USING (series)""",
        [history],
    )
    return faults + [f"{name}: {why}" for name, *both in rows if (why := fault(*both))]


def main() -> None:
    paths = sorted(Path(sys.argv[1]).glob("*.csv.gz")) if len(sys.argv) == 2 else []
    if not paths:
        sys.exit(f"usage: check_series.py FOLDER\n\n{__doc__}")
    failed = False
    with psycopg.connect(autocommit=True) as connection:
        connection.execute("CREATE EXTENSION IF NOT EXISTS transformer")
        for path in paths:
            load(connection, path)
            faults = check(connection)
            patterns = connection.execute(
                "SELECT frequency || ', ' || pattern, count(*)"
                " FROM forecast_inspect('file', id_cols => '{series}') GROUP BY 1"
            )
            found = "; ".join(f"{count} x {pattern}" for pattern, count in patterns)
            print(f"{path.name:<30} {'FAILED' if faults else 'ok':<7} {found}")
            print("".join(f"    {line}\n" for line in faults[:5]), end="")
            failed |= bool(faults)
    sys.exit(failed)


if __name__ == "__main__":
    main()
