"""A backtest of 250 origins against 250 plain forecasts of the same context."""

import psycopg

import race

ORIGINS = 250
HORIZON = 10


def compare(connection: psycopg.Connection, context: int) -> None:
    rows = context + ORIGINS * HORIZON
    connection.execute(
        f"""CREATE TEMP TABLE history AS
        SELECT i, timestamp '2020-01-01' + i * interval '1 hour' AS ts,
               50 + 10 * sin(2 * pi() * i / 24) + 3 * sin(i::float8 * i) AS value
        FROM generate_series(0, {rows} - 1) i;
        CREATE TEMP TABLE windows AS
        SELECT origin, ts, value FROM generate_series(0, {ORIGINS} - 1) origin, history
        WHERE i >= origin * {HORIZON} AND i < origin * {HORIZON} + {context};
        CREATE TEMP TABLE one_window AS SELECT ts, value FROM windows WHERE origin = 0;
        ANALYZE history, windows, one_window"""
    )
    options = f"'ts', 'value', {HORIZON}, context => {context}"
    queries = {
        "backtest": f"SELECT * FROM backtest('history', {options}, origins => {ORIGINS})",
        "one call": f"SELECT count(*) FROM forecast('windows', {options}, id_cols => '{{origin}}')",
        "250 calls": f"""SELECT count(*) FROM generate_series(1, {ORIGINS}) i,
            forecast(left('one_window', 99 + i), {options})""",
    }
    for threads in race.each_thread_count(connection):
        seconds = race.race({name: race.query(connection, sql) for name, sql in queries.items()})
        race.report(
            f"backtest / the faster way, context {context}, {threads} threads",
            seconds["backtest"] / min(seconds["one call"], seconds["250 calls"]),
            at_most=1,
            detail=", ".join(f"{name} {taken * 1000:.0f} ms" for name, taken in seconds.items()),
        )
    connection.execute("DROP TABLE history, windows, one_window")


if __name__ == "__main__":
    race.options(__doc__).parse_args()
    race.heading(f"A backtest of {ORIGINS} origins against {ORIGINS} forecasts")
    with race.connect() as session:
        for length in (512, 2048):
            compare(session, length)
