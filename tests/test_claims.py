"""The published verdicts follow from the seeds' scores."""

import pytest

from benchmarks.claims import Claim, scored, seed_table, table_row, verdict
from devrl_sb3.study.outcome import Unlock
from tests.study.helpers import made_up
from tests.study.test_report import filled


@pytest.fixture
def folder(tmp_path):
    """Late is the worse until its unlock, and then the better. Twin overlaps Whole."""
    unlocks = [Unlock(limb="tail", kind="control", episode=2, step=20)]
    outcomes = {
        "Whole": [made_up([10 + seed] * 4) for seed in range(6)],
        "Twin": [made_up([10.5 + seed] * 4) for seed in range(6)],
        "Late": [made_up([seed, seed, 20, 20 + seed], unlocks=unlocks) for seed in range(6)],
    }
    return filled(tmp_path, outcomes)[0]


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        (Claim("Late", "Whole"), "holds"),
        (Claim("Whole", "Late"), "does not hold"),
        (Claim("Whole", "Late", at_unlock_of="Late"), "holds"),
        (Claim("Late", "Whole", "mean"), "too few seeds to tell"),
        (Claim("Whole", "Twin"), "too few seeds to tell"),
    ],
)
def test_verdicts(folder, claim, expected):
    assert verdict(folder.plan(), scored(folder, claim), claim) == expected


def test_a_row_gives_the_chance_of_the_run_that_is_claimed_to_win(folder):
    claim = Claim("Whole", "Late")
    assert "| 0.00 [0.00, " in table_row(folder.plan(), scored(folder, claim), claim)


def test_a_seed_has_one_row_with_every_score_that_is_judged(folder):
    claims = [Claim("Whole", "Late", at_unlock_of="Late"), Claim("Late", "Whole")]
    table = seed_table([(claim, scored(folder, claim)) for claim in claims]).set_index(["run", "seed"])
    assert table.loc[("Late", 3), ["last_unlock", "final_at_2", "final_at_4"]].tolist() == [2, 3, 23]
