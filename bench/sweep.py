"""Every function in each of its forms, from the smallest inputs to large ones, in milliseconds.

It has no targets. It shows where a form or a size costs more than its neighbours.
"""

import statistics
from collections.abc import Mapping

import psycopg

import forecast
import newstest
import race

SHAPES = [(1, 8), (1, 500), (1, 100_000), (1000, 500), (100_000, 8), (20, 100_000)]
SOURCE = "'swept', 'ts', 'value', id_cols => '{id}'"
FORECASTS = {
    "array_agg, to compare": forecast.BASELINE.format("swept"),
    "forecast": forecast.TABLE.format("swept"),
    "  horizon 1,000, of 1,000 series at most": """SELECT count(*) FROM forecast(
        'SELECT * FROM swept WHERE id < 1000', 'ts', 'value', 1000, '{id}')""",
    "  with agg": f"SELECT count(*) FROM forecast({SOURCE}, frequency => '2h', agg => 'avg')",
    "  with a covariate": """SELECT count(*) FROM forecast(
        'SELECT id, ts, CASE WHEN lead(true) OVER (PARTITION BY id ORDER BY ts) THEN value END v,
                cos(value) c FROM swept', 'ts', 'v', 1, '{id}', known_cols => '{c}')""",
    "the aggregate": forecast.AGGREGATE.format("swept"),
    "a window of 20, on 2,000 rows at most": """SELECT count(f) FROM (
        SELECT forecast(ts, value) OVER (PARTITION BY id ORDER BY ts ROWS 19 PRECEDING) f
        FROM (TABLE swept LIMIT 2000) few) s""",
    "forecast_series": """SELECT count(*)
        FROM (SELECT array_agg(ts) t, array_agg(value) v FROM swept GROUP BY id) s,
             forecast_series(t, v, 24)""",
    "forecast_inspect": f"SELECT count(*) FROM forecast_inspect({SOURCE})",
    "backtest, 2 origins": f"SELECT count(*) FROM backtest({SOURCE}, horizon => 1, origins => 2)",
    "forecast_anomalies, 2 points": f"SELECT count(*) FROM forecast_anomalies({SOURCE}, last => 2)",
    "forecast_plot, of 1,000 series at most": """SELECT length(forecast_plot(
        'SELECT * FROM swept WHERE id < 1000', 'ts', 'value', 24, '{id}'))""",
}

TO_GERMAN = "'en', 'de', 't5-small', beams => 1"
PROMPT = "left(body, 3000)"
TEXTS = {
    "translate_text": f"SELECT translate_text(body, {TO_GERMAN}) FROM texts",
    "  on an array": f"SELECT translate_text(array_agg(body), {TO_GERMAN}) FROM texts",
    "translate_batch": f"SELECT translate_batch(body, {TO_GERMAN}) OVER () FROM texts",
    "tokenize": "SELECT cardinality(transformer.tokenize(body, 't5-small')) FROM texts",
    "  and detokenize, with gpt2": """SELECT transformer.detokenize(
        transformer.tokenize(body, 'distilgpt2'), 'distilgpt2') FROM texts""",
    "complete, 8 tokens": f"SELECT complete({PROMPT}, 'distilgpt2', 8) FROM texts",
    "  sampled": f"SELECT complete({PROMPT}, 'distilgpt2', 8, 1, top_p => 0.9) FROM texts",
    "  for an array": f"SELECT complete(array_agg({PROMPT}), 'distilgpt2', 8) FROM texts",
    "complete_batch": f"SELECT complete_batch({PROMPT}, 'distilgpt2', 8) OVER () FROM texts",
    "generate": f"""SELECT transformer.generate(
        transformer.tokenize({PROMPT}, 'distilgpt2'), 'distilgpt2', 8) FROM texts""",
    "next_tokens": f"SELECT count(*) FROM texts, next_tokens({PROMPT}, 'distilgpt2')",
    "attention, of 200 characters at most": """SELECT count(*)
        FROM texts, transformer.attention(left(body, 200), 'distilgpt2')""",
}


def milliseconds(connection: psycopg.Connection, sql: str) -> float:
    """A quick call is repeated, for its median."""
    work = race.query(connection, sql)
    first = race.seconds_of(work)
    again = [race.seconds_of(work) for _ in range(min(int(0.5 / first), 21))]
    return 1000 * statistics.median(again or [first])


def print_table(columns: Mapping[str, Mapping[str, float]]) -> None:
    print(f"{'':<42}" + "".join(f"{title:>16}" for title in columns))
    for call in next(iter(columns.values())):
        print(f"{call:<42}" + "".join(f"{column[call]:>16,.2f}" for column in columns.values()))


def sweep_forecasts(connection: psycopg.Connection) -> None:
    race.heading(f"builtin, {race.CORES} threads, by series x rows")
    columns = {}
    for series, rows in SHAPES:
        forecast.create(connection, "swept", forecast.rows_query(series, rows))
        columns[f"{series:,} x {rows:,}"] = {
            call: milliseconds(connection, sql) for call, sql in FORECASTS.items()
        }
    connection.execute("DROP TABLE swept")
    print_table(columns)


def sweep_texts(connection: psycopg.Connection, sentences: list[str]) -> None:
    race.heading(f"t5-small and distilgpt2, {race.CORES} threads")
    words = " ".join(sentences).split()
    inputs = {
        "a word": ["Hello"],
        "a sentence": sentences[1:2],
        "a page": [" ".join(words[:500])],
        "50 pages": [" ".join(words[:25_000])],
        "64 ragged rows": [" ".join(words[50 * i :][: 2 ** (i % 8)]) for i in range(64)],
    }
    columns = {}
    for title, texts in inputs.items():
        newstest.store(connection, texts)
        columns[title] = {call: milliseconds(connection, sql) for call, sql in TEXTS.items()}
    print_table(columns)


def main() -> None:
    parser = race.options(__doc__)
    parser.add_argument("--only", choices=("forecasts", "texts"))
    options = parser.parse_args()
    with race.connect() as connection:
        if options.only != "texts":
            sweep_forecasts(connection)
        if options.only != "forecasts":
            for repository in ("google-t5/t5-small", "distilbert/distilgpt2"):
                race.load_model(connection, repository, options.models)
            pairs = newstest.sentence_pairs(options.data, None)
            sweep_texts(connection, [source for source, _ in pairs])


if __name__ == "__main__":
    main()
