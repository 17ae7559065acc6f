"""Plain calls of translate_text, which a custom scan batches, against translate_batch."""

import psycopg

import newstest
import race

ARGUMENTS = "body, 'en', 'de', 't5-small'"
PLAIN = f"translate_text({ARGUMENTS})"
STATEMENTS = {
    "translate_batch": f"SELECT id, translate_batch({ARGUMENTS}) OVER () FROM news",
    "SELECT": f"SELECT id, {PLAIN} FROM news",
    "UPDATE": f"UPDATE news SET result = {PLAIN} RETURNING id, result",
    "INSERT ... SELECT": f"INSERT INTO copies SELECT id, {PLAIN} FROM news RETURNING *",
    "CASE": f"SELECT id, CASE WHEN id >= 0 THEN {PLAIN} END FROM news",
    "GROUP BY": f"SELECT id, {PLAIN} FROM news GROUP BY id, body",
    "UPDATE ... FROM": f"""UPDATE news SET result = done.result
                           FROM (SELECT id, {PLAIN} AS result FROM news LIMIT 1000) done
                           WHERE news.id = done.id RETURNING news.id, news.result""",
}


def compare(connection: psycopg.Connection, threads: int) -> None:
    answers: dict[str, object] = {}

    def contestant(name: str) -> race.Work:
        return lambda: answers.update({name: dict(connection.execute(STATEMENTS[name]))})

    seconds = race.race({name: contestant(name) for name in STATEMENTS})
    batched = seconds.pop("translate_batch")
    for name, taken in seconds.items():
        results = "identical" if answers[name] == answers["translate_batch"] else "DIFFERENT"
        race.report(
            f"{name}, {threads} thread(s), of translate_batch's rate",
            100 * batched / taken,
            "%",
            at_least=80,
            detail=f"{taken:.2f} s against {batched:.2f} s, {results} results",
        )


def main() -> None:
    options = race.options(__doc__).parse_args()
    count = 1000 if options.full else 32
    sentences = [source for source, _ in newstest.sentence_pairs(options.data, count)]

    with race.connect() as connection:
        race.load_model(connection, "google-t5/t5-small", options.models)
        connection.execute("CREATE TEMP TABLE news (id int, body text, result text)")
        connection.execute("CREATE TEMP TABLE copies (id int, result text)")
        race.copy_rows(connection, "news (id, body)", enumerate(sentences))
        race.heading(f"Batching plain calls: t5-small, beam 4, {count} sentences of newstest2014")
        for threads in race.each_thread_count(connection):
            compare(connection, threads)


if __name__ == "__main__":
    main()
