"""The time from a cancel to the stop, for each long call, on full-size models."""

import re
import tempfile
import threading
import time
from pathlib import Path

import psycopg

import race

DELAYS = [0.02, 0.1, 0.4, 1.0]
FULL_DELAYS = [*DELAYS, 0.05, 0.2, 0.7, 2.0, 5.0]


def stopping_time(connection: psycopg.Connection, statement: str, delay: float) -> float | None:
    """Seconds from a cancel after `delay` to the end of the statement; None if it ended first."""
    sent: list[float] = []

    def cancel() -> None:
        sent.append(time.perf_counter())
        connection.cancel()

    timer = threading.Timer(delay, cancel)
    try:
        with connection.transaction(force_rollback=True):
            timer.start()
            connection.execute(statement)
            timer.cancel()
    except psycopg.errors.QueryCanceled:
        pass
    finally:
        ended = time.perf_counter()
        timer.cancel()
        timer.join()
    return ended - sent[0] if sent else None


def model_calls(writer: Path, folder: str) -> dict[str, str]:
    """The calls that only a large model makes long."""
    return {
        "load_model": f"SELECT transformer.load_model('copy', '{writer}')",
        "export_model": f"SELECT transformer.export_model('writer', '{folder}/' || random())",
        "prewarm": """UPDATE transformer.models
                      SET config = jsonb_set(config, '{n}', to_jsonb(now()))
                      WHERE name = 'writer'; SELECT transformer.prewarm('writer')""",
        "tensor": """SELECT cardinality(transformer.tensor(model, tensor)) FROM transformer.weights
                     WHERE model = 'writer' AND tensor LIKE '%wte%'""",
        "complete, a long prompt": "SELECT complete(repeat('a b ', 400), 'writer', 200)",
    }


def main() -> None:
    parser = race.options(__doc__)
    parser.add_argument("--only", default="", help="a pattern for the names of the calls to time")
    arguments = parser.parse_args()
    connection = race.connect()
    connection.execute((Path(__file__).parents[1] / "test/long_calls.sql").read_text())
    connection.execute("""SELECT transformer.train('classic', 'points', 'n', 'value', 5, '{id}',
                          'vanilla', '{"max_steps": 1, "batch_size": 2}')""")
    race.load_model(connection, "google-t5/t5-small", arguments.models, "translator")
    race.load_model(connection, "openai-community/gpt2", arguments.models, "writer")
    calls = dict(connection.execute("TABLE long_call").fetchall())

    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        connection.execute("SELECT transformer.export_model('writer', %s)", [f"{folder}/writer"])
        calls |= model_calls(Path(folder, "writer"), folder)
        race.heading("From a cancel to the stop: the worst of several moments")
        for name, statement in calls.items():
            if not re.search(arguments.only, name):
                continue
            delays = FULL_DELAYS if arguments.full else DELAYS
            times = [stopping_time(connection, statement, delay) for delay in delays]
            race.report(name, 1000 * max(filter(None, times)), " ms", at_most=200)


if __name__ == "__main__":
    main()
