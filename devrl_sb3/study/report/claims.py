"""The verdicts on a study's claims. They are judged as its file states them, whatever a reader chooses to look at."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from devrl_sb3.study.report.analysis import Result
from devrl_sb3.study.report.comparisons import Comparison, compare_one
from devrl_sb3.study.sequential import UNDECIDED, Verdict
from devrl_sb3.study.spec.plan import Plan
from devrl_sb3.study.spec.schema import DISCOUNTED, Claim

Standing = Literal["holds", "does not hold", "too few seeds to tell", "seeds failed"]

_BEARS_OUT: dict[str, set[Verdict]] = {
    "better": {"better"},
    "worse": {"worse"},
    "the same": {"the same"},
    "no better": {"no better", "worse"},
}


@dataclass
class Ruling:
    name: str
    claim: Claim
    #: The study, scored as the claim says.
    plan: Plan
    #: None until both runs have a score.
    pair: Comparison | None
    #: The same pair by its plain return, if the claim goes by the discounted one.
    plain: Comparison | None = None

    @property
    def verdict(self) -> Standing:
        found = self.pair.verdict if self.pair else UNDECIDED
        if found == "seeds failed":
            return found
        if found == UNDECIDED:
            return "too few seeds to tell"
        return "holds" if found in _BEARS_OUT[self.claim.expect] else "does not hold"

    @property
    def cpu_hours(self) -> float:
        """Of the seeds that it rests on. Other claims may rest on them too."""
        return sum(each.cpu_seconds for own in (self.pair.records if self.pair else ()) for each in own) / 3600


def plain_scoring(scored: Plan) -> dict[str, object]:
    """The choice that scores by the plain return in the place of a discounted one. Empty if none is shown beside it."""
    has_plain = scored.measure in DISCOUNTED and scored.score != "until_threshold"
    return {"measure": DISCOUNTED[scored.measure]} if has_plain else {}


def judge_claims(
    plan: Plan, results: Callable[[Plan, int | None], list[Result]], with_plain: bool = False
) -> list[Ruling]:
    """The level is shared equally among the claims.

    :param results: gives the runs' results, scored as a plan says, at an episode or step or else at their end.
    """

    def judged(claim: Claim, choices: dict[str, object]) -> tuple[Plan, Comparison | None]:
        scored = plan.scored_by(choices)
        scored.pairs, scored.margin = [(claim.run, claim.against)], claim.margin or scored.margin
        return scored, compare_one(scored, results(scored, claim.at), len(plan.claims), claim.expect == "no better")

    rulings = [Ruling(name, claim, *judged(claim, claim.scoring)) for name, claim in plan.claims.items()]
    for each in rulings if with_plain else ():
        if each.pair and (plain := plain_scoring(each.plan)):
            _, each.plain = judged(each.claim, each.claim.scoring | plain)
            if each.plain:
                each.plain.seeds = each.pair.seeds
    return rulings
