"""Loading and packing a 242 MB model, and what a call pays to find it."""

import statistics
import time

import psycopg

import race

REPO = "google-t5/t5-small"
CALL = "SELECT complete('translate English to German: The house is small.', 't5-small')"


def seconds(connection: psycopg.Connection, sql: str, *parameters: object) -> float:
    start = time.perf_counter()
    connection.execute(sql, parameters or None)
    return time.perf_counter() - start


def first_call(precision: str) -> None:
    """The new connections have not loaded the library, nor run any statement."""
    extra = []
    for _ in range(9):
        options = f"-c transformer.precision={precision}"
        with psycopg.connect(autocommit=True, options=options) as connection:
            first, *warm = (seconds(connection, CALL) for _ in range(4))
        extra.append(first - statistics.median(warm))
    work = f"first call on a new connection, over a warm one, {precision}"
    race.report(work, statistics.median(extra) * 1000, " ms", at_most=20)


def main() -> None:
    arguments = race.options(__doc__).parse_args()
    folder = race.checkpoint(REPO, arguments.models) if arguments.models else None
    connection = race.connect()
    race.heading("t5-small, 242 MB")
    if folder:
        load = "SELECT transformer.load_model('t5-small', %s, replace => true)"
        race.report("load_model", seconds(connection, load, str(folder)), " s")
    else:
        pull = "SELECT transformer.pull_model(%s, replace => true)"
        race.report("pull_model", seconds(connection, pull, REPO), " s")
    for precision in "exact", "fast":
        connection.execute(f"SET transformer.precision = {precision}")
        taken = seconds(connection, "SELECT transformer.prewarm('t5-small')")
        race.report(f"packing, {precision}", taken, " s")
        first_call(precision)
    for model in "t5-small", "builtin":
        loop = f"SELECT count(transformer.prewarm('{model}')) FROM generate_series(1, 1000)"
        race.report(f"finding the packed copy of {model}", seconds(connection, loop), " ms")


if __name__ == "__main__":
    main()
