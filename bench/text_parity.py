"""Checks text models against transformers in float32, on sentences of newstest2014.

In exact precision, greedy and beam search must write the same text, or differ by a near-tie. In
fast precision, a row's answer must not depend on its batch or threads, and draws must fit
next_tokens(). Name repositories, stand-ins (marian-random, ...) or folders to check.
"""

import argparse
import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
import torch
import transformers

import newstest
import race
import stand_ins

QUICK = ["google-t5/t5-small", "distilbert/distilgpt2"]
FULL = ["google-t5/t5-small", "google/flan-t5-small", "facebook/bart-large-cnn"]
FULL += ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", *stand_ins.MAKERS]
NEAR_TIE = 1e-3
BATCH = 32


@dataclass
class Subject:
    connection: psycopg.Connection
    name: str
    model: Any
    tokenizer: Any
    max_tokens: int

    def select(self, call: str, *parameters: object) -> list[Any]:
        rows = self.connection.execute(f"SELECT {call} FROM texts ORDER BY id", parameters)
        return [value for (value,) in rows]

    def text(self, ids: list[int], output: list[int]) -> str:
        """What complete() should return, up to the characters that are broken on either side."""
        before = [] if self.model.config.is_encoder_decoder else ids
        plain = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        start = len(self.tokenizer.decode(before, **plain))
        return without_broken(self.tokenizer.decode(before + output, **plain)[start:])


def without_broken(text: str) -> str:
    return text.replace("\ufffd", "").replace("\0", "")


def reference(subject: Subject, inputs: list[list[int]], beams: int) -> list[list[int]]:
    """Prompts go in batches of one length, because transformers' rules would count padding."""
    model = subject.model
    ends = torch.tensor(model.generation_config.eos_token_id).flatten().tolist()
    padded = model.config.is_encoder_decoder
    order = sorted(range(len(inputs)), key=lambda i: len(inputs[i]))
    outputs = {}
    for _, alike in itertools.groupby(order, lambda i: padded or len(inputs[i])):
        group = list(alike)
        for batch in (group[i : i + BATCH] for i in range(0, len(group), BATCH)):
            rows = [torch.tensor(inputs[i]) for i in batch]
            ids = torch.nn.utils.rnn.pad_sequence(
                rows, True, model.config.pad_token_id if padded else 0
            )
            mask = torch.arange(ids.shape[1]) < torch.tensor([[len(row)] for row in rows])
            limits = {"max_new_tokens": subject.max_tokens, "num_beams": beams, "do_sample": False}
            written = model.generate(ids, attention_mask=mask.long(), **limits)
            for i, row in zip(
                batch, written[:, 1 if padded else ids.shape[1] :].tolist(), strict=True
            ):
                outputs[i] = row[: next((n + 1 for n, t in enumerate(row) if t in ends), len(row))]
    return [outputs[i] for i in range(len(inputs))]


def log_probabilities(model: Any, ids: list[int], output: list[int]) -> torch.Tensor:
    if model.config.is_encoder_decoder:
        logits = model(torch.tensor([ids]), labels=torch.tensor([output])).logits[0]
    else:
        logits = model(torch.tensor([ids + output])).logits[0, len(ids) - 1 : -1]
    return logits.log_softmax(-1)[range(len(output)), output]


def margin(subject: Subject, ids: list[int], theirs: list[int], beams: int) -> float:
    """By how much transformers' own scores tell its choice from ours."""
    call = "SELECT transformer.generate(%s::int[], %s, %s, %s)"
    [(ours,)] = subject.connection.execute(call, [ids, subject.name, subject.max_tokens, beams])
    if ours == theirs:  # then the batch's rounding decided it, or the fault is in the text
        return math.nan
    scores = [log_probabilities(subject.model, ids, output) for output in (ours, theirs)]
    if beams > 1:
        penalty = subject.model.generation_config.length_penalty or 1
        return abs(
            float(scores[0].sum() / len(ours) ** penalty - scores[1].sum() / len(theirs) ** penalty)
        )
    fork = next(i for i, pair in enumerate(zip(ours, theirs, strict=False)) if pair[0] != pair[1])
    return abs(float(scores[0][fork] - scores[1][fork]))


def check_search(subject: Subject, texts: list[str], beams: int) -> None:
    inputs = [subject.tokenizer.encode(text) for text in texts]
    call = "complete_batch(body, %s, %s, beams => %s) OVER ()"
    ours = subject.select(call, subject.name, subject.max_tokens, beams)
    margins = [
        margin(subject, ids, output, beams)
        for text, ids, output in zip(ours, inputs, reference(subject, inputs, beams), strict=True)
        if without_broken(text) != subject.text(ids, output)
    ]
    detail = ", ".join(f"{'near-tie' if m < NEAR_TIE else 'UNEXPLAINED'} {m:.1e}" for m in margins)
    work = f"exact equals transformers: {len(texts)} rows, {beams} beams"
    race.report(work, 100 - 100 * len(margins) / len(texts), "%", at_least=99, detail=detail)


def check_independence(subject: Subject, texts: list[str]) -> None:
    newstest.store(subject.connection, texts)
    arguments = "body, %s, %s, beams => 1 + id %% 2 * 3"
    options = subject.name, subject.max_tokens
    batched = subject.select(f"complete_batch({arguments}) OVER ()", *options)
    with subject.connection.transaction():
        subject.connection.execute("SET LOCAL transformer.read_ahead = off")
        subject.connection.execute("SET LOCAL transformer.threads = 1")
        alone = subject.select(f"complete({arguments})", *options)
    same = sum(a == b for a, b in zip(alone, batched, strict=True))
    work = f"fast is the same alone and batched: {len(texts)} rows"
    race.report(work, 100 * same / len(texts), "%", at_least=100)


def check_sampling(subject: Subject, draws: int) -> None:
    """For a model whose generation settings change no probability."""
    rows = subject.connection.execute(
        """WITH drawn(token) AS (SELECT complete_batch('The', %(model)s, 1, 1, seed => n) OVER ()
                                 FROM generate_series(1, %(draws)s) n)
           SELECT probability * %(draws)s, (SELECT count(*) FROM drawn WHERE token = next.token)
           FROM next_tokens('The', %(model)s, 10) next""",
        {"model": subject.name, "draws": draws},
    ).fetchall()
    rows.append((draws - sum(row[0] for row in rows), draws - sum(row[1] for row in rows)))
    chi_square = sum((seen - expected) ** 2 / expected for expected, seen in rows)
    work = f"chi-square of {draws} draws against next_tokens"
    race.report(work, chi_square, "", at_most=29.6, detail="10 degrees of freedom, p = 0.001")


def load(connection: psycopg.Connection, source: str, options: argparse.Namespace) -> Subject:
    if source in stand_ins.MAKERS:
        source = str(stand_ins.write(source, options.data))
    models = Path(source).parent if Path(source).is_dir() else options.models
    name = race.load_model(connection, source, models)
    folder = race.checkpoint(source, models)
    has_encoder = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(folder, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    return Subject(
        connection, name, model, tokenizer, options.tokens or (64 if options.full else 12)
    )


def check(subject: Subject, options: argparse.Namespace) -> None:
    config = subject.model.config
    count = options.sentences or (300 if options.full else 64)
    prefix = "translate English to German: " if config.model_type == "t5" else ""
    texts = [prefix + source for source, _ in newstest.sentence_pairs(options.data, count)]
    if not config.is_encoder_decoder:
        texts = newstest.prompts(options.data, count)
    texts = [text for text in texts if len(subject.tokenizer.encode(text)) <= 256]
    race.heading(f"Parity: {subject.name}, up to {subject.max_tokens} new tokens")
    newstest.store(subject.connection, texts)
    subject.connection.execute("SET transformer.precision = exact")
    for beams in (1, 4):
        check_search(subject, texts, beams)
    subject.connection.execute("RESET transformer.precision")
    check_independence(subject, texts[: max(4, count // 20)])
    if config.model_type in ("gpt2", "llama"):
        check_sampling(subject, 10000 if options.full else 2000)


if __name__ == "__main__":
    parser = race.options(__doc__)
    parser.add_argument("sources", nargs="*")
    parser.add_argument("--sentences", type=int)
    parser.add_argument("--tokens", type=int)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    connection = race.connect()
    for source in options.sources or (FULL if options.full else QUICK):
        check(load(connection, source, options), options)
