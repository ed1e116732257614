"""How often the report's statistics are wrong, on made-up scores: `python -m benchmarks.statistics`.

It prints, for each kind of scores, the worst case over the numbers of seeds. Everything is seeded.
"""

import argparse
import itertools
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from devrl_sb3.study import statistics

Draw = Callable[[np.random.Generator, int], np.ndarray]

MOST_FALSE_VERDICTS, LEAST_COVERAGE = 0.07, 0.92

SCORES: dict[str, Draw] = {
    "normal": lambda rng, n: rng.normal(0, 1, n),
    "normal × 10": lambda rng, n: rng.normal(0, 10, n),
    "normal + 1": lambda rng, n: rng.normal(1, 1, n),
    "normal + 3": lambda rng, n: rng.normal(3, 1, n),
    "normal × 10 + 10": lambda rng, n: rng.normal(10, 10, n),
    "Cauchy": lambda rng, n: rng.standard_cauchy(n),
    "Cauchy × 10": lambda rng, n: 10 * rng.standard_cauchy(n),
    "log-normal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "rounded normal": lambda rng, n: rng.normal(0, 1, n).round(),
    "rounded normal × 10": lambda rng, n: rng.normal(0, 10, n).round(),
    "always ½": lambda rng, n: np.full(n, 0.5),
    "solved by half": lambda rng, n: rng.binomial(1, 0.5, n).astype(float),
    "solved by 7 in 10": lambda rng, n: rng.binomial(1, 0.7, n).astype(float),
    "solved by 9 in 10": lambda rng, n: rng.binomial(1, 0.9, n).astype(float),
    "3 in 10 never learn": lambda rng, n: rng.normal(0, 20, n) + 500 * rng.binomial(1, 0.7, n),
}
#: Pairs in which neither is the likelier to win.
EQUAL = {
    "equal spreads": [("normal", "normal"), ("log-normal", "log-normal"), ("3 in 10 never learn",) * 2],
    "spreads of 10 to 1": [("normal × 10", "normal")],
    "ties": [("solved by half",) * 2, ("solved by 9 in 10",) * 2, ("rounded normal", "rounded normal")],
    "ties and unequal spreads": [("rounded normal × 10", "rounded normal"), ("solved by half", "always ½")],
    "heavy tails": [("Cauchy", "Cauchy"), ("Cauchy × 10", "Cauchy")],
}
UNEQUAL = [
    ("normal + 1", "normal"),
    ("normal + 3", "normal"),
    ("normal × 10 + 10", "normal"),
    ("solved by 9 in 10", "solved by half"),
]
SHAPES = [
    "normal",
    "Cauchy",
    "log-normal",
    "rounded normal",
    "solved by half",
    "solved by 7 in 10",
    "3 in 10 never learn",
]
SEED_PAIRS = [(5, 5), (5, 20), (20, 5), (5, 50), (6, 6), (8, 8), (8, 20), (10, 10), (13, 30), (20, 20), (60, 60)]
SEEDS = [10, 11, 12, 15, 20, 50]
MEDIAN_SEEDS = [6, 8, *SEEDS]


def verdict_rate(runs: Sequence[tuple[str, int]], trials: int) -> float:
    """The share of studies in which some pair of these (scores, seeds) is called different."""
    rng, verdicts = np.random.default_rng(0), 0
    for _ in range(trials):
        scores = [SCORES[kind](rng, seeds) for kind, seeds in runs]
        verdicts += any(statistics.verdicts(list(itertools.combinations(scores, 2)))[1])
    return verdicts / trials


def coverage(estimate: Callable[[np.ndarray], statistics.Estimate], kind: str, seeds: int, trials: int) -> float:
    """The share of intervals that hold the true value."""
    rng, scores = np.random.default_rng(0), population(kind)
    truth = np.median(scores) if estimate is statistics.median_estimate else statistics.interquartile_mean(scores)
    intervals = (estimate(SCORES[kind](rng, seeds)) for _ in range(trials))
    return float(np.mean([low <= truth <= high for _, low, high in intervals]))


def stratified_coverage(kind: str, seeds: int, trials: int) -> float:
    """Over three tasks, whose levels are an interquartile range apart."""
    rng, scores = np.random.default_rng(0), population(kind)
    levels = np.ptp(np.quantile(scores, [0.25, 0.75])) * np.arange(3)
    truth = statistics.interquartile_mean((scores[:100_000] + levels[:, None]).ravel())
    samples = ([SCORES[kind](rng, seeds) + level for level in levels] for _ in range(trials))
    return float(np.mean([low <= truth <= high for _, low, high in map(statistics.stratified_estimate, samples)]))


def probability_coverage(kinds: Sequence[str], seeds: Sequence[int], trials: int) -> float:
    rng, (first, second) = np.random.default_rng(0), map(population, kinds)
    truth = (np.sign(first - np.roll(second, 1)).mean() + 1) / 2
    samples = ([SCORES[kind](rng, count) for kind, count in zip(kinds, seeds, strict=True)] for _ in range(trials))
    intervals = (statistics.probability_of_beating(first, second) for first, second in samples)
    return float(np.mean([low <= truth <= high for _, low, high in intervals]))


@cache
def population(kind: str) -> np.ndarray:
    return SCORES[kind](np.random.default_rng(1), 1_000_000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000, help="made-up studies for each case; default: %(default)s")
    trials = parser.parse_args().trials

    def worst(title: str, cases: dict[object, float], pick: Callable[..., object]) -> float:
        case = pick(cases, key=cases.get)
        print(f"  {title}: {cases[case]:.1%} at {case}", flush=True)
        return cases[case]

    print('A false "better", at its most frequent:')
    rates = []
    for title, pairs in EQUAL.items():
        runs = (tuple(zip(kinds, seeds, strict=True)) for kinds in pairs for seeds in SEED_PAIRS)
        rates.append(worst(title, {each: verdict_rate(each, trials) for each in runs}, max))
    mixed = ["normal × 10", "normal × 10", "normal", "normal"]
    cases: dict[object, float] = {n: verdict_rate([(kind, n) for kind in mixed], trials) for n in (5, 7, 8, 10, 20)}
    rates.append(worst("any pair of four runs, two of them with ten times the spread", cases, max))

    print("A 95% interval, at its least coverage:")
    coverages = []
    for estimate, counts in ((statistics.interquartile_estimate, SEEDS), (statistics.median_estimate, MEDIAN_SEEDS)):
        cases = {(kind, seeds): coverage(estimate, kind, seeds, trials) for kind in SHAPES for seeds in counts}
        coverages.append(worst(estimate.__name__, cases, min))
    cases = {(kind, seeds): stratified_coverage(kind, seeds, trials // 4) for kind in SHAPES for seeds in (10, 20)}
    coverages.append(worst("stratified_estimate, over three tasks", cases, min))
    every_pair = [*itertools.chain(*EQUAL.values()), *UNEQUAL]
    cases = {(kinds, seeds): probability_coverage(kinds, seeds, trials) for kinds in every_pair for seeds in SEED_PAIRS}
    coverages.append(worst("probability_of_beating", cases, min))

    print('A true "better", for runs that are one and three standard deviations apart:')
    for seeds in (5, 10, 20, 50):
        found = (verdict_rate([(kind, seeds), ("normal", seeds)], trials) for kind in ("normal + 1", "normal + 3"))
        print(f"  {seeds} seeds each: " + " and ".join(f"{share:.0%}" for share in found))
    raise SystemExit(max(rates) > MOST_FALSE_VERDICTS or min(coverages) < LEAST_COVERAGE)


if __name__ == "__main__":
    main()
