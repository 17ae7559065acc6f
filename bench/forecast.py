"""forecast() with the built-in model, against the plainest query that reads the same rows."""

import re
from pathlib import Path

import psycopg

import race

ROWS = 500
BASELINE = "SELECT count(a) FROM (SELECT array_agg(value ORDER BY ts) a FROM {} GROUP BY id) s"
TABLE = "SELECT count(forecast) FROM forecast('{}', 'ts', 'value', 24, '{{id}}')"
AGGREGATE = "SELECT count(f) FROM (SELECT forecast(ts, value, 24) f FROM {} GROUP BY id) s"


def rows_query(series: int, rows: int, order: str = "by series") -> str:
    """Hourly readings with a daily cycle and noise. The rows are made as they are read."""
    total = series * rows
    number = f"(n * 982451653 % {total})" if order == "shuffled" else "n"
    key, step = f"{number} / {rows}", f"{number} % {rows}"
    if order == "by time":
        key, step = f"n % {series}", f"n / {series}"
    return f"""
        SELECT id::int, timestamptz '2020-01-01 00:00+00' + step * interval '1 hour' AS ts,
               100 + 10 * sin(step * pi() / 12) + hashint8(id * 7919 + step) / 1e9::float8 AS value
        FROM (SELECT {key} AS id, {step} AS step
              FROM (SELECT generate_series(0, {total - 1}::int8) AS n) numbers) steps"""


def create(connection: psycopg.Connection, table: str, query: str) -> None:
    connection.execute(f"DROP TABLE IF EXISTS {table}")
    connection.execute(f"CREATE UNLOGGED TABLE {table} AS {query}")
    connection.execute(f"VACUUM ANALYZE {table}")


def against_baseline(
    connection: psycopg.Connection,
    work: str,
    table: str,
    ours: str,
    at_most: float | None,
    rounds: int,
) -> None:
    seconds = race.race(
        {
            "ours": race.query(connection, ours.format(table)),
            "array_agg": race.query(connection, BASELINE.format(table)),
        },
        rounds,
    )
    detail = ", ".join(f"{name} {taken * 1000:.2f} ms" for name, taken in seconds.items())
    race.report(work, seconds["ours"] / seconds["array_agg"], at_most=at_most, detail=detail)


def speed(connection: psycopg.Connection, series: int) -> None:
    race.heading("Time as a multiple of array_agg(value ORDER BY ts) GROUP BY id")
    create(connection, "bench_one", rows_query(1, ROWS))
    against_baseline(connection, "one series, table function", "bench_one", TABLE, 4, 200)
    against_baseline(connection, "one series, aggregate", "bench_one", AGGREGATE, 4, 200)
    create(connection, "bench_many", rows_query(series, ROWS))
    for threads in (1, 2):
        connection.execute(f"SET transformer.threads = {threads}")
        for name, form in (("table function", TABLE), ("aggregate", AGGREGATE)):
            work = f"{series:,} series, {name}, {threads} thread(s)"
            limit = 2 if threads == 1 else 1.3
            against_baseline(connection, work, "bench_many", form, limit, race.ROUNDS)


def scaling(connection: psycopg.Connection, series: int, rounds: int) -> None:
    race.heading("Time for ten times the input")
    for work, small, large in (
        ("series", (series // 10, ROWS), (series, ROWS)),
        ("rows", (10, series * 5), (10, series * 50)),
    ):
        create(connection, "bench_one", rows_query(*small, "by time"))
        create(connection, "bench_many", rows_query(*large, "by time"))
        seconds = race.race(
            {t: race.query(connection, TABLE.format(t)) for t in ("bench_one", "bench_many")},
            rounds,
        )
        ratio = seconds["bench_many"] / seconds["bench_one"]
        detail = f"{large[0]:,} series of {large[1]:,} rows: {seconds['bench_many']:.2f} s"
        race.report(f"ten times the {work}", ratio, at_most=12, detail=detail)


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


def memory(total: int, limit: int) -> None:
    """The source is a view that makes its rows, so that shared buffers do not count as ours."""
    race.heading(f"Growth of peak memory over {total:,} rows, transformer.work_mem = {limit}MB")
    for form, series, order in (
        (TABLE, 1, "by series"),
        (TABLE, 1, "shuffled"),
        (TABLE, total // 5000, "by series"),
        (TABLE, total // 5000, "shuffled"),
        (TABLE, total // 500, "by time"),
        (AGGREGATE, 1, "by series"),
        (AGGREGATE, total // 5000, "by time"),
    ):
        with race.connect() as connection:
            connection.execute(f"SET transformer.work_mem = '{limit}MB'")
            connection.execute("SET work_mem = '4MB'")
            connection.execute("SET jit = off")
            connection.execute(f"CREATE TEMP VIEW few AS {rows_query(2, ROWS)}")
            connection.execute(
                f"CREATE TEMP VIEW many AS {rows_query(series, total // series, order)}"
            )
            connection.execute(form.format("few"))
            before = peak_megabytes(connection.info.backend_pid)
            connection.execute(form.format("many"))
            growth = peak_megabytes(connection.info.backend_pid) - before
        name = "table function" if form == TABLE else "aggregate"
        race.report(f"{name}, {series:,} series, {order}", growth, " MB", at_most=limit + 4)


def main() -> None:
    parser = race.options(__doc__)
    parser.add_argument("--series", type=int, default=10_000)
    parser.add_argument("--only", choices=("speed", "scaling", "memory"))
    options = parser.parse_args()
    rounds = race.ROUNDS if options.full else 3
    with race.connect() as connection:
        if options.only in (None, "speed"):
            speed(connection, options.series)
        if options.only in (None, "scaling"):
            scaling(connection, options.series, rounds)
        connection.execute("DROP TABLE IF EXISTS bench_one, bench_many")
    if options.only in (None, "memory"):
        memory(*((100_000_000, 256) if options.full else (options.series * ROWS, 32)))


if __name__ == "__main__":
    main()
