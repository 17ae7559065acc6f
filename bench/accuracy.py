"""Scores a forecasting model through SQL on the suite that suite.csv in the data folder lists.

MASE is the median's mean absolute error over the history's mean absolute seasonal difference.
WQL is twice the pinball loss over the nine deciles, over the sum of absolute actuals. A group's
figure is the geometric mean of its sets' ratios to seasonal naive.
"""

import csv
import gzip
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist, geometric_mean, mean

import numpy as np
import psycopg

import race

DECILES = np.arange(1, 10) / 10
WIDE = [0.025, 0.975]
LONGEST_CONTEXT = 8192
CHECKS = ["invariance", "precision", "covariates", "guides"]


@dataclass
class Case:
    series: int
    history: np.ndarray
    actuals: np.ndarray


@dataclass
class Task:
    name: str
    kind: str
    horizon: int
    season: int
    cases: list[Case]
    has_covariates: bool


@dataclass
class Score:
    mase: float
    wql: float
    inside_80: float
    inside_95: float


def load_task(connection: psycopg.Connection, data: Path, row: dict[str, str]) -> Task:
    """Reads a set, and leaves its series in the table named after it, one row of arrays each."""
    name = row["name"]
    horizon, season, origins, stride = (
        int(row[k]) for k in ("horizon", "season", "origins", "stride")
    )
    has_covariates = name.startswith("epf_")
    series = defaultdict(list)
    with gzip.open(data / f"{name}.csv.gz", "rt") as file:
        for line in list(csv.reader(file))[1:]:
            series[line[0]].append(line)
    cases: list[Case] = []
    rows = []
    random = np.random.default_rng(0)
    for index, lines in enumerate(series.values()):
        values = np.array([float(line[2]) for line in lines])
        cuts = [
            cut
            for cut in range(len(values) - horizon, max(season, 7), -stride)[:origins]
            if np.any(values[season:cut] != values[: cut - season])
        ]
        columns = [[line[1] for line in lines], values.tolist()]
        if has_covariates:
            columns += [[line[3] for line in lines], [line[4] for line in lines]]
            columns += [random.normal(size=len(lines)).tolist()]
            columns += [random.normal(size=len(lines)).cumsum().tolist()]
        arrays = ["{" + ",".join(map(str, column)) + "}" for column in columns]
        rows.append([index, len(cases), cuts, values.std(), *arrays, *[None] * (6 - len(arrays))])
        cases += [Case(index, values[:cut], values[cut : cut + horizon]) for cut in cuts]
    connection.execute(
        f"CREATE TEMP TABLE {name} (series int, first_case int, cuts int[], spread float8,"
        " times timestamp[], vals float8[], a float8[], b float8[], noise float8[], walk float8[])"
    )
    race.copy_rows(connection, name, rows)
    return Task(name, row["kind"], horizon, season, cases, has_covariates)


def score(task: Task, quantiles: np.ndarray) -> Score:
    """`quantiles` is [case, step, level]: the deciles, then WIDE if the model has them."""
    actuals = np.array([case.actuals for case in task.cases])
    lag = task.season
    units = [np.abs(case.history[lag:] - case.history[:-lag]).mean() for case in task.cases]
    miss = actuals[..., None] - quantiles
    pinball = np.maximum(DECILES * miss[..., :9], (DECILES - 1) * miss[..., :9])

    def inside(lower: int, upper: int) -> float:
        return float(100 * ((miss[..., lower] >= -1e-9) & (miss[..., upper] <= 1e-9)).mean())

    return Score(
        float((np.abs(miss[..., 4]).mean(1) / units).mean()),
        float(2 * pinball.mean(2).sum() / np.abs(actuals).sum()),
        inside(0, 8),
        inside(9, 10) if miss.shape[2] > len(DECILES) else float("nan"),
    )


def seasonal_naive(task: Task) -> Score:
    """The last season again, with normal bands from the errors of its last 1,024 points."""
    steps, lag = np.arange(task.horizon), task.season
    normal = np.array([NormalDist().inv_cdf(level) for level in DECILES])
    quantiles = []
    for case in task.cases:
        recent = case.history[-1024:]
        deviations = np.sqrt(np.mean((recent[lag:] - recent[:-lag]) ** 2) * (steps // lag + 1))
        quantiles.append(recent[-lag:][steps % lag, None] + deviations[:, None] * normal)
    return score(task, np.array(quantiles))


@dataclass
class Scorer:
    connection: psycopg.Connection
    model: str
    levels: list[float]
    context: int

    def run(
        self, task: Task, sign: int = 1, shift: int = 0, known: list[str] | None = None
    ) -> Score:
        """Forecasts sign * value + shift * the series' deviation, and scores the result undone."""
        columns = ["times", "vals", *(known or [])]
        first, future = f"greatest(cut - {self.context}, 0)", task.horizon if known else 0
        slices = ", ".join(f"{column}[{first} + 1:cut + {future}]" for column in columns)
        source = f"""
            SELECT first_case + k - 1 AS id, ts, {"".join(f"r.{c}, " for c in columns[2:])}
                   CASE WHEN {first} + i <= cut THEN {sign} * v + {shift} * spread END AS value
            FROM {task.name}, unnest(cuts) WITH ORDINALITY c(cut, k),
                 unnest({slices}) WITH ORDINALITY r({", ".join(["ts", "v", *columns[2:], "i"])})"""
        levels = [level if sign > 0 else round(1 - level, 6) for level in self.levels]
        rows = self.connection.execute(
            "SELECT quantiles, status FROM forecast(%s, 'ts', 'value', horizon => %s::int,"
            " id_cols => '{id}', model => %s, quantiles => %s::float8[], known_cols => %s::text[])"
            " ORDER BY series::int, step",
            [source, task.horizon, self.model, levels, known],
        ).fetchall()
        if failures := [status for _, status in rows if status != "ok"]:
            sys.exit(f"{task.name}: {len(failures)} cases have no forecast, such as: {failures[0]}")
        spreads = dict(
            self.connection.execute(f"SELECT series, spread FROM {task.name}").fetchall()
        )
        offsets = np.array([shift * spreads[case.series] for case in task.cases])
        quantiles = np.array([row[0] for row in rows]).reshape(len(task.cases), task.horizon, -1)
        return score(task, sign * (quantiles - offsets[:, None, None]))


def levels_of(connection: psycopg.Connection, model: str) -> list[float]:
    try:
        connection.execute(
            "SELECT forecast_series(ARRAY[1, 2, 3, 4], '{1, 3, 2, 5}', model => %s, level => 0.95)",
            [model],
        )
    except psycopg.errors.InvalidParameterValue:
        return [float(level) for level in DECILES]
    return [float(level) for level in DECILES] + WIDE


def report_suite(scorer: Scorer, tasks: list[Task]) -> list[Score]:
    race.heading(f"{scorer.model}: MASE, WQL, and the coverage of the 80% and 95% bands")
    scores, groups = [], defaultdict(list)
    for task in tasks:
        ours, naive = scorer.run(task), seasonal_naive(task)
        scores.append(ours)
        groups[task.kind].append(
            Score(ours.mase / naive.mase, ours.wql / naive.wql, ours.inside_80, ours.inside_95)
        )
        print(
            f"{task.name:<22}{ours.mase:7.3f}{ours.wql:8.4f}{ours.inside_80:7.1f}%"
            f"{ours.inside_95:6.1f}%   seasonal naive {naive.mase:.3f} {naive.wql:.4f}",
            flush=True,
        )
    for kind, ratios in groups.items():
        print(
            f"{kind + ', relative':<22}{geometric_mean(r.mase for r in ratios):7.3f}"
            f"{geometric_mean(r.wql for r in ratios):8.4f}{mean(r.inside_80 for r in ratios):7.1f}%"
            f"{mean(r.inside_95 for r in ratios):6.1f}%"
        )
    return scores


def report_change(
    work: str, tasks: list[Task], plain: list[Score], changed: list[Score], limit: float
) -> None:
    """The set whose MASE or WQL rose most, and the change over all."""
    ratios = [
        (new.mase / old.mase, new.wql / old.wql) for old, new in zip(plain, changed, strict=True)
    ]
    worst, name = max((max(pair), task.name) for pair, task in zip(ratios, tasks, strict=True))
    mase, wql = (100 * (geometric_mean(column) - 1) for column in zip(*ratios, strict=True))
    detail = f"{name}; over all, MASE {mase:+.2f}% and WQL {wql:+.2f}%"
    race.report(
        f"{work}: the worst rise in error", 100 * (worst - 1), "%", at_most=limit, detail=detail
    )


def report_covariates(scorer: Scorer, tasks: list[Task], plain: list[Score]) -> None:
    markets = [(task, old) for task, old in zip(tasks, plain, strict=True) if task.has_covariates]
    for work, known, limit in (("real", ["a", "b"], -5), ("random", ["noise", "walk"], 1)):
        rises = {
            task.name: 100 * (scorer.run(task, known=known).mase / old.mase - 1)
            for task, old in markets
        }
        detail = ", ".join(f"{name} {rise:+.1f}%" for name, rise in rises.items())
        race.report(
            f"{work} covariates: the mean change in MASE",
            mean(rises.values()),
            "%",
            at_most=limit,
            detail=detail,
        )


def report_guides(scorer: Scorer, tasks: list[Task]) -> None:
    """A network whose outputs are all zero leaves the guides' own blend."""
    files = sorted((Path(__file__).parent.parent / "models/builtin").iterdir())
    with scorer.connection.transaction(force_rollback=True):
        scorer.connection.execute(
            "SELECT transformer.load_model('guides alone', %s::text[], %s::bytea[])",
            [[file.name for file in files], [file.read_bytes() for file in files]],
        )
        scorer.connection.execute(
            "UPDATE transformer.weights SET data = decode(repeat('00', length(data)), 'hex')"
            " WHERE model = 'guides alone' AND starts_with(tensor, 'head.output.')"
        )
        report_suite(
            Scorer(scorer.connection, "guides alone", scorer.levels, scorer.context), tasks
        )


def main() -> None:
    parser = race.options(__doc__)
    parser.add_argument("--model", default="builtin", help="a loaded model, or a repository")
    parser.add_argument("--sets", nargs="*", help="only the sets whose names start with these")
    parser.add_argument("--checks", nargs="*", choices=CHECKS, default=CHECKS)
    parser.add_argument("--context", type=int, default=LONGEST_CONTEXT, help="the most rows used")
    options = parser.parse_args()
    connection = race.connect()
    model = options.model
    if "/" in model:
        model = race.load_model(connection, model, options.models)
    with race.data_file(options.data, "suite.csv").open() as file:
        wanted = [
            row
            for row in csv.DictReader(file)
            if row["name"].startswith(tuple(options.sets or [""]))
        ]
    tasks = [load_task(connection, options.data, row) for row in wanted]
    scorer = Scorer(connection, model, levels_of(connection, model), options.context)
    plain = report_suite(scorer, tasks)
    if "invariance" in options.checks:
        for work, sign, shift in (("negated", -1, 0), ("raised", 1, 1000), ("lowered", 1, -1000)):
            report_change(work, tasks, plain, [scorer.run(task, sign, shift) for task in tasks], 10)
    if "covariates" in options.checks and any(task.has_covariates for task in tasks):
        report_covariates(scorer, tasks, plain)
    if "guides" in options.checks and model == "builtin":
        report_guides(scorer, tasks)
    if "precision" in options.checks:
        connection.execute("SET transformer.precision = exact")
        report_change("fast against exact", tasks, [scorer.run(task) for task in tasks], plain, 1)


if __name__ == "__main__":
    main()
