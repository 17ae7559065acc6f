"""Many connections: memory with 100 on one model, and pgbench with 32 clients against 2."""

import re
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg

import race

TRANSLATE = "SELECT translate_text('The house is small.', 'en', 'de', 't5-small')"
SERIES = "\\set id random(1, 200)\n"

# pgbench scripts, with how often each is drawn.
MIXED_CALLS = {
    SERIES + "SELECT forecast(day, value, 24) FROM points WHERE id = :id": 10,
    SERIES + "SELECT * FROM forecast('SELECT day, value FROM points WHERE id = ' || :id)": 5,
    SERIES + "SELECT * FROM backtest('SELECT day, value FROM points WHERE id = ' || :id)": 2,
    TRANSLATE: 2,
    "SELECT complete('The cat eats the', 'distilgpt2', max_tokens => 4)": 1,
}


def megabytes(pid: int, field: str, mapping: str = "") -> float:
    """A field of smaps, summed over the mappings of a process whose first line holds `mapping`."""
    regions = re.split(r"\n(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text())
    wanted = "\n".join(region for region in regions if mapping in region.partition("\n")[0])
    return sum(map(int, re.findall(rf"^{field}: +(\d+) kB", wanted, re.MULTILINE))) / 1024


def idle_connections() -> None:
    connections = [race.connect() for _ in range(100)]
    for connection in connections:
        connection.execute(TRANSLATE)
    pids = [connection.info.backend_pid for connection in connections]
    mapped = megabytes(pids[0], "Size", "pgsql_tmp.transformer")
    resident = sum(megabytes(pid, "Pss", "pgsql_tmp.transformer") for pid in pids)
    race.heading("100 idle connections that have each translated with t5-small (242 MB as stored)")
    race.report(
        "copies of the packed model in memory",
        round(resident / mapped, 2),
        "",
        at_most=1,
        detail=f"{resident:.0f} MB resident, {mapped:.0f} MB packed",
    )
    private = max(megabytes(pid, "Anonymous") for pid in pids)
    race.report("private memory of the largest connection", private, " MB", at_most=20)
    for connection in connections:
        connection.close()


def private_memory(observer: psycopg.Connection) -> dict[int, float]:
    """The megabytes of each of pgbench's backends."""
    rows = observer.execute(r"""
        SELECT pid, substring(pg_read_file('/proc/' || pid || '/status', 0, 9999, true),
                              'RssAnon:\s*(\d+)')::int
        FROM pg_stat_activity WHERE application_name = 'pgbench'""")
    return {pid: kilobytes / 1024 for pid, kilobytes in rows if kilobytes}


def floor(looks: list[dict[int, float]]) -> float:
    """The mean of each backend's lowest memory, which leaves out the calls in progress."""
    return sum(min(look[pid] for look in looks) for pid in looks[0]) / len(looks[0])


def pgbench(observer: psycopg.Connection, clients: int, seconds: int) -> tuple[float, float]:
    """Calls a second, and the MB that a client grew from the third quarter to the last."""
    looks = []
    with tempfile.TemporaryDirectory() as folder:
        command = ["pgbench", "--no-vacuum", f"--client={clients}", f"--time={seconds}"]
        for n, (script, weight) in enumerate(MIXED_CALLS.items()):
            Path(folder, str(n)).write_text(f"{script};\n")
            command.append(f"--file={folder}/{n}@{weight}")
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            time.sleep(seconds / 2)
            while len(look := private_memory(observer)) == clients:
                looks.append(look)
                time.sleep(0.25)
            output = process.communicate()[0]
    if process.returncode != 0:
        raise SystemExit("pgbench met errors")
    growth = floor(looks[len(looks) // 2 :]) - floor(looks[: len(looks) // 2])
    return float(re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)[0]), growth


def busy_clients(connection: psycopg.Connection, seconds: int) -> None:
    connection.execute("""
        CREATE TABLE points AS SELECT id, date '2020-01-01' + d AS day, sin(d) + random() AS value
        FROM generate_series(1, 200) id, generate_series(1, 500) d ORDER BY 1, 2;
        CREATE INDEX ON points (id); ANALYZE points""")
    few, _ = pgbench(connection, 2, min(seconds, 60))
    many, growth = pgbench(connection, 32, seconds)
    race.heading(f"pgbench, {seconds} s of mixed calls with default settings, without an error")
    race.report(
        "throughput of 32 clients against 2",
        many / few,
        at_least=0.9,
        detail=f"{many:.0f} and {few:.0f} calls a second",
    )
    race.report("growth of a client's memory in the last quarter", growth, " MB", at_most=0.5)


def main() -> None:
    arguments = race.options(__doc__).parse_args()
    connection = race.connect()
    for repo in "google-t5/t5-small", "distilbert/distilgpt2":
        race.load_model(connection, repo, arguments.models)
    idle_connections()
    busy_clients(connection, 300 if arguments.full else 30)


if __name__ == "__main__":
    main()
