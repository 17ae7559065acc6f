"""What fast precision costs in BLEU and in perplexity, on newstest2014."""

import argparse
import subprocess

import psycopg
import sacrebleu

import newstest
import race

TRANSLATOR = "google-t5/t5-small"
PROGRAM = "build/plain/bench/perplexity"
SENTENCES_PER_PASSAGE = 4


def bleu(connection: psycopg.Connection, options: argparse.Namespace) -> None:
    name = race.load_model(connection, TRANSLATOR, options.models)
    pairs = newstest.sentence_pairs(options.data, None if options.full else 600)
    newstest.store(connection, [source for source, _ in pairs])
    for beams in (1, 4) if options.full else (1,):
        scores = {}
        for precision in ("exact", "fast"):
            connection.execute(f"SET transformer.precision = {precision}")
            call = "SELECT translate_batch(body, 'en', 'de', %s, %s) OVER () FROM texts ORDER BY id"
            texts = [text for (text,) in connection.execute(call, [name, beams])]
            scores[precision] = sacrebleu.corpus_bleu(texts, [[pair[1] for pair in pairs]]).score
        race.report(
            f"BLEU lost: {name}, {len(pairs)} sentences, {beams} beams",
            scores["exact"] - scores["fast"],
            "",
            at_most=0.3,
            detail=", ".join(f"{precision} {score:.2f}" for precision, score in scores.items()),
        )


def passages(options: argparse.Namespace) -> list[str]:
    sentences = [source for source, _ in newstest.sentence_pairs(options.data, None)]
    starts = range(0, len(sentences), SENTENCES_PER_PASSAGE * (1 if options.full else 10))
    return [" ".join(sentences[i : i + SENTENCES_PER_PASSAGE]) for i in starts]


def translations(options: argparse.Namespace) -> list[str]:
    pairs = newstest.sentence_pairs(options.data, None if options.full else 150)
    return [f"translate English to German: {source}\t{target}" for source, target in pairs]


def summaries(options: argparse.Namespace) -> list[str]:
    """A passage's last words stand in for its summary."""
    return [f"{passage}\t{' '.join(passage.split()[-25:])}" for passage in passages(options)]


def perplexity(repo: str, lines: list[str], options: argparse.Namespace) -> None:
    folder = race.checkpoint(repo, options.models)
    printed = subprocess.check_output([PROGRAM, folder], input="\n".join(lines) + "\n", text=True)
    tokens, exact, fast, divergence, agreement = map(float, printed.split())
    race.report(
        f"perplexity gained: {folder.name}, {tokens:.0f} tokens",
        100 * (fast / exact - 1),
        "%",
        at_most=1,
        detail=f"exact {exact:.2f}, KL {divergence:.4f}, same best token {agreement:.1%}",
    )


if __name__ == "__main__":
    options = race.options(__doc__).parse_args()
    race.heading("Fast precision against exact")
    subprocess.run(["make", "--silent", PROGRAM], check=True)
    perplexity("openai-community/gpt2", passages(options), options)
    perplexity("HuggingFaceTB/SmolLM2-135M-Instruct", passages(options), options)
    perplexity("google/flan-t5-small", translations(options), options)
    perplexity("facebook/bart-large-cnn", summaries(options), options)
    bleu(race.connect(), options)
