"""A run of a job in which 1% of the series have a new row, against a run over all of them."""

import itertools
import statistics
import time

import psycopg

import race

ROWS = 500
ADD_DAYS = """INSERT INTO job_bench.sales
    SELECT s, date '2023-01-01' + d,
           50 + s %% 7 + 9 * sin(2 * pi() * d / 7) + sin(d::float8 * d + s)
    FROM (SELECT d, generate_series(1, %(series)s::int, %(every)s::int) AS s
          FROM generate_series(%(first)s::int, %(last)s::int) d) days"""


def seconds_of_run(connection: psycopg.Connection, expected_series: int) -> float:
    start = time.perf_counter()
    result = connection.execute("SELECT series, error FROM transformer.run_job('bench')").fetchone()
    if result != (expected_series, None):
        raise RuntimeError(f"expected {expected_series} series, but the run gave {result}")
    return time.perf_counter() - start


def compare(connection: psycopg.Connection, series: int) -> None:
    connection.execute("CREATE SCHEMA job_bench")
    connection.execute("CREATE UNLOGGED TABLE job_bench.sales (item int, day date, sold float8)")
    # Day by day, as a stream leaves them: each series' rows lie on different pages.
    connection.execute(ADD_DAYS, {"first": 1, "last": ROWS, "series": series, "every": 1})
    connection.execute("CREATE INDEX ON job_bench.sales (item, day)")
    connection.execute("VACUUM ANALYZE job_bench.sales")
    connection.execute(
        """SELECT transformer.schedule('bench', NULL, 'job_bench.sales', 'day', 'sold', 10,
            '{item}', target => 'job_bench.forecasts')"""
    )
    days = itertools.count(ROWS + 1)
    for threads in race.each_thread_count(connection):
        connection.execute("TRUNCATE job_bench.forecasts")
        full = seconds_of_run(connection, series)
        partial = []
        for day in itertools.islice(days, race.ROUNDS):
            connection.execute(
                ADD_DAYS, {"first": day, "last": day, "series": series, "every": 100}
            )
            partial.append(seconds_of_run(connection, series // 100))
        median = statistics.median(partial)
        race.report(
            f"1% of {series:,} series changed / a full run, {threads} threads",
            100 * median / full,
            "%",
            at_most=10,
            detail=f"{median:.2f} s of {full:.1f} s",
        )


if __name__ == "__main__":
    arguments = race.options(__doc__).parse_args()
    race.heading("A job that follows a stream of inserts")
    with race.connect() as session:
        try:
            compare(session, 100_000 if arguments.full else 10_000)
        finally:
            session.execute(
                """SELECT transformer.unschedule(name) FROM transformer.jobs WHERE name = 'bench';
                DROP SCHEMA job_bench CASCADE"""
            )
