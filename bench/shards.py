"""Two shards against one, a core each, for forecast(...) GROUP BY series over postgres_fdw.

The shards are databases of one server. Each has its own backend, held to its own core.
"""

import os

import psycopg

import race

COLUMNS = "(id int, day date, value float8)"


def create_cluster(coordinator: psycopg.Connection, shards: int, series: int) -> str:
    """Returns a table that spreads the series over this many shards."""
    table = f"over_{shards}"
    host, port, user = coordinator.info.host, coordinator.info.port, coordinator.info.user
    coordinator.execute(f"CREATE TABLE {table} {COLUMNS} PARTITION BY HASH (id)")
    for n in range(shards):
        name = f"{table}_shard_{n}"
        coordinator.execute(f"CREATE DATABASE {name}")
        coordinator.execute(f"""
            CREATE SERVER {name} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (
                host '{host}', port '{port}', dbname '{name}', extensions 'transformer',
                async_capable 'true', fdw_tuple_cost '100', fetch_size '10000',
                options '-c transformer.threads=1');
            CREATE USER MAPPING FOR CURRENT_USER SERVER {name} OPTIONS (user '{user}');
            CREATE FOREIGN TABLE {name} PARTITION OF {table}
                FOR VALUES WITH (MODULUS {shards}, REMAINDER {n})
                SERVER {name} OPTIONS (table_name 'points')""")
        ids = coordinator.execute(f"""
            SELECT array_agg(id) FROM generate_series(1, {series}) id
            WHERE satisfies_hash_partition('{table}'::regclass, {shards}, {n}, id)""").fetchall()
        with race.connect(f"dbname={name}") as shard:
            shard.execute(f"CREATE TABLE points {COLUMNS}")
            shard.execute(
                """INSERT INTO points SELECT id, date '2020-01-01' + d, id + sin(d) + random()
                   FROM unnest(%s::int[]) id, generate_series(1, 500) d ORDER BY 1, 2""",
                ids[0],
            )
            shard.execute("CREATE INDEX ON points (id, day)")
            shard.execute("VACUUM ANALYZE points")
    coordinator.execute(f"ANALYZE {table}")
    backends = coordinator.execute(
        "SELECT pid FROM pg_stat_activity WHERE datname LIKE %s "
        "AND application_name = 'postgres_fdw'",
        [f"{table}%"],
    )
    for (pid,), core in zip(backends, sorted(os.sched_getaffinity(0)), strict=False):
        os.sched_setaffinity(pid, {core})
    return table


def main() -> None:
    series = 20_000 if race.options(__doc__).parse_args().full else 4_000
    coordinator = race.connect()
    coordinator.execute("CREATE EXTENSION postgres_fdw; SET enable_partitionwise_aggregate = on")
    sql = "SELECT id, forecast(day, value, 24) FROM {} GROUP BY id"
    seconds = race.race(
        {
            name: race.query(coordinator, sql.format(create_cluster(coordinator, shards, series)))
            for name, shards in [("one", 1), ("two", 2)]
        }
    )
    race.heading("Shards")
    race.report(
        f"two shards against one, {series:,} series of 500 rows",
        seconds["one"] / seconds["two"],
        at_least=1.7,
        detail=f"{seconds['one']:.2f} s and {seconds['two']:.2f} s",
    )


if __name__ == "__main__":
    main()
