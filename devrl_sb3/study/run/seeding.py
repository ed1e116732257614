"""Decides, from the seeds that have ended, which runs get more and which cell of a grid has won."""

from itertools import compress

from devrl_sb3.study import sequential
from devrl_sb3.study.folder import Folder
from devrl_sb3.study.report.analysis import Analyses, analyse
from devrl_sb3.study.report.claims import judge_claims
from devrl_sb3.study.report.comparisons import compare, seeds_wanted
from devrl_sb3.study.spec.plan import Plan, Run, Search


def next_round(plan: Plan, search: Search, folder: Folder) -> list[Run]:
    """Give more seeds to the cells that are still in a race, and return those. Or else choose the winner."""
    cells = plan.cells(search)
    count, most = max(cell.seed_count for cell in cells), cells[0].most_seeds or 0
    results = analyse(plan, [cell for cell in cells if cell.seed_count == count], folder, bands=False)
    best = max(results, key=lambda result: result.standing)  # Of equals, the first.
    if count < most and best.is_scored:
        # Among so few seeds, one that was lost may be bad luck. It already counts as its cell's worst value.
        scored = [result for result in results if result.is_scored]
        left = list(compress(scored, sequential.contenders([each.scores[each.end] for each in scored])))
        if len(left) > 1:
            for result in left:
                result.run.seed_count = next(each for each in sequential.rounds(most) if each > count)
            return [result.run for result in left]
        best = left[0]
    search.winner = best.run.name if best.is_scored else None
    return []


def next_look(plan: Plan, folder: Folder) -> list[Run]:
    """Give more seeds to the runs whose claims or pairs are open, and return those."""
    if not plan.looks:
        return []
    analyses = Analyses(folder)
    pairs = [ruling.pair for ruling in judge_claims(plan, analyses) if ruling.pair]
    if plan.pairs or not plan.claims:
        pairs += compare(plan, analyses(plan))
    wanted = seeds_wanted(pairs)
    for run in (run for run in plan.runs if run.search is None):
        run.seed_count = wanted.get(run.name, run.seed_count)
    for search in plan.searches:
        search.confirm_seeds = wanted.get(search.name, search.confirm_seeds)
    return [run for run in plan.compared() if run.entry in wanted]
