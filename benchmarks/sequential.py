"""The errors and the savings of open-ended seeds and races, on made-up scores: `python -m benchmarks.sequential`."""

import argparse
import itertools
from collections.abc import Sequence

import numpy as np

from benchmarks.statistics import EQUAL, SCORES, population
from devrl_sb3.study import sequential
from devrl_sb3.study.statistics import interquartile_mean

LOOKS = sequential.looks(6, 50)
#: For each of two limbs, the thesis's 28 pairs of seven points at which it is perceived and then controlled.
SCHEDULES = np.array(list(itertools.product(itertools.combinations_with_replacement(range(7), 2), repeat=2)))
SEEDS = 50


def settle(first: np.ndarray, second: np.ndarray, pairs: int, margin: float | None) -> tuple[sequential.Judgement, int]:
    """The last judgement of a pair, and its seeds."""
    for seeds in LOOKS:
        judgement = sequential.judge(first[:seeds], second[:seeds], pairs * len(LOOKS), margin)
        if judgement.verdict != sequential.UNDECIDED:
            break
    return judgement, seeds


def studies(
    kinds: Sequence[str], trials: int, margin: float | None = None, shift: float = 0.0
) -> list[list[tuple[sequential.Judgement, int]]]:
    """For each made-up study, how each of its pairs ends. ``shift`` is added to the first run's scores."""
    rng, ends = np.random.default_rng(0), []
    for _ in range(trials):
        runs = [SCORES[kind](rng, LOOKS[-1]) + shift * (index == 0) for index, kind in enumerate(kinds)]
        pairs = list(itertools.combinations(runs, 2))
        ends.append([settle(first, second, len(pairs), margin) for first, second in pairs])
    return ends


def share(ends: list[list[tuple[sequential.Judgement, int]]], *verdicts: str) -> float:
    """Of the studies, those with one of these verdicts on any pair."""
    return float(np.mean([any(judgement.verdict in verdicts for judgement, _ in study) for study in ends]))


def race(rng: np.random.Generator, spread: float) -> tuple[float, float, float]:
    """The share of the full grid's jobs that a race takes, and how far under the best cell each one's winner truly is.

    The cells' true scores are a smooth hill with bumps, whose standard deviation is ``spread`` times that of a seed.
    """
    points = SCHEDULES.reshape(len(SCHEDULES), -1) / 6
    truth = -np.square(points - rng.random(4)).sum(axis=1) + rng.normal(0, 0.1, len(points))
    truth *= spread / truth.std()
    scores, seeds = truth[:, None] + rng.normal(size=(len(truth), SEEDS)), np.zeros(len(truth), int)
    left = np.arange(len(truth))
    for count in sequential.rounds(SEEDS):
        seeds[left] = count
        if len(left := left[sequential.contenders(list(scores[left, :count]))]) == 1:
            break
    raced = left[interquartile_mean(scores[left, :count], axis=1).argmax()]
    full = interquartile_mean(scores, axis=1).argmax()
    return seeds.sum() / scores.size, truth.max() - truth[raced], truth.max() - truth[full]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="made-up studies for each case; default: %(default)s")
    trials = parser.parse_args().trials
    print(f"Looks at {LOOKS} seeds. A false 'better' or 'worse', at its most frequent:")
    for title, pairs in EQUAL.items():
        print(f"  {title}: {max(share(studies(kinds, trials), 'better', 'worse') for kinds in pairs):.1%}", flush=True)
    mixed = studies(["normal × 10", "normal × 10", "normal", "normal"], trials // 4)
    print(f"  any pair of four runs: {share(mixed, 'better', 'worse'):.1%}")

    print("For runs that differ by just their margin: a false 'the same', and intervals that hold the difference:")
    for kind in ("normal", "log-normal", "solved by 7 in 10", "3 in 10 never learn"):
        margin = np.std(population(kind)[:10_000]) / 2
        ends = studies([kind] * 2, trials, margin, margin)
        held = np.mean([each.difference.low <= margin <= each.difference.high for ((each, _),) in ends])
        print(f"  {kind}: {share(ends, 'the same'):.1%} and {held:.1%}", flush=True)

    print("Normal scores, with a margin of one standard deviation:")
    for shift, verdict in ((3, "better"), (1, "better"), (0.5, "better"), (0, "the same")):
        ends = studies(["normal"] * 2, trials, 1.0, shift)
        seeds = np.mean([seeds for ((_, seeds),) in ends])
        print(f"  {shift} apart: {share(ends, verdict):.0%} '{verdict}', with {seeds:.1f} seeds a run on average")

    print(f"A race over {len(SCHEDULES)} cells: its share of the jobs, its winner's loss, and the full grid's:")
    for spread in (0.25, 0.5, 1, 2):
        rng = np.random.default_rng(0)
        jobs, raced, full = np.mean([race(rng, spread) for _ in range(trials // 5)], axis=0)
        print(f"  cells {spread} apart: {jobs:.1%}, {raced:.3f} and {full:.3f} of a seed's standard deviation")


if __name__ == "__main__":
    main()
