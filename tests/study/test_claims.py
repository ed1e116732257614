"""Claims that a study's file states, on made-up scores."""

import numpy as np
import pandas as pd
import pytest

from devrl_sb3.cli import study as command
from devrl_sb3.study import Study, StudyError, read, sequential, write_report
from devrl_sb3.study.run.job import run_job
from tests.study.helpers import CACLA, curve_of, made_up, plan_of, recipe_of, study_file, trained

#: Late is the worse for three episodes, and then the better. Twin is Whole but for luck.
CURVES = {"Whole": [10] * 6, "Twin": [10] * 6, "Late": [0, 0, 0, 20, 20, 20]}
RUNS = {name: CACLA | {"sigma": (1 + index) / 10} for index, name in enumerate(CURVES)}
LATE = {"run": "Late", "against": "Whole"}


def scoring(recipe, seed):
    index = round(10 * recipe.arguments["sigma"]) - 1
    return made_up(np.add(list(CURVES.values())[index], np.random.default_rng([seed, index]).normal()))


def judged(tmp_path, claims, seeds=12, work=scoring, **keys):
    return trained(plan_of(tmp_path, RUNS, seeds=seeds, claims=claims, **keys), tmp_path / "out", work)


def test_each_claim_is_judged_by_its_own_score_and_margin(tmp_path):
    cases = [
        (LATE, "holds"),
        (LATE | {"expect": "worse"}, "does not hold"),
        (LATE | {"expect": "worse", "at": 3}, "holds"),
        (LATE | {"lower_is_better": True}, "does not hold"),
        (LATE | {"score": "mean"}, "too few seeds to tell"),
        (LATE | {"score": "mean", "margin": 4}, "does not hold"),
        (LATE | {"score": "mean", "margin": 4, "expect": "the same"}, "holds"),
        (LATE | {"margin": 4, "expect": "no better"}, "does not hold"),
        (LATE | {"margin": 4, "expect": "no better", "at": 2}, "holds"),
        (LATE | {"score": "until_threshold", "threshold": 5, "expect": "worse"}, "holds"),
        (LATE | {"measure": "train_return", "score": "until_threshold", "threshold": 30}, "holds"),
    ]
    folder, _ = judged(tmp_path, {f"Claim {index}": claim for index, (claim, _) in enumerate(cases)}, seeds=20)
    found = read(folder.path).claims
    assert found["verdict"].tolist() == [verdict for _, verdict in cases]
    assert found["difference"].tolist() == pytest.approx([10, 10, -10, 10, 0, 0, 0, 10, -10, 3, -2], abs=0.8)
    assert (found["iqm"] - found["other_iqm"]).tolist() == pytest.approx(found["difference"].tolist())
    assert found["cpu_hours"].tolist() == pytest.approx([40 * 0.6 / 3600] * len(cases))
    # What a reader looks at changes nothing.
    pd.testing.assert_frame_equal(read(folder.path, at=1, measure="train_length", score="best").claims, found)


def test_only_open_claims_get_more_seeds(tmp_path):
    claims = {"Late wins": LATE, "Twin wins": {"run": "Twin", "against": "Whole"}}
    folder, jobs = judged(tmp_path, claims, seeds={"min": 10, "max": 20})
    found = read(folder.path).claims
    assert found[["verdict", "seeds"]].to_numpy().tolist() == [["holds", 10], ["too few seeds to tell", 20]]
    assert len(jobs) == 10 + 2 * 20


def test_the_level_is_shared_among_the_claims(tmp_path):
    widths = []
    for count in (1, 8):
        folder, _ = judged(tmp_path, {f"Claim {index}": LATE for index in range(count)})
        pair = read(folder.path).rulings[0].pair
        assert pair.difference == sequential.judge(*pair.scores, count, None).difference
        widths.append(pair.difference.high - pair.difference.low)
    assert widths[0] < widths[1]


def test_a_crash_decides_no_claim(tmp_path):
    def crashing(recipe, seed):
        return made_up([0], "failed") if seed == 3 else scoring(recipe, seed)

    assert read(judged(tmp_path, {"Late wins": LATE}, work=crashing)[0].path).claims["verdict"][0] == "seeds failed"


def test_the_command_the_page_and_the_table_give_the_verdict(tmp_path, capsys):
    folder, _ = judged(tmp_path, {"=<b>Late wins": LATE})
    assert command.report([str(folder.path)]) == 0
    assert "  =<b>Late wins: holds. 20." in capsys.readouterr().out.replace("19.", "20.")
    page = (folder.path / "report.html").read_text()
    assert all(each in page for each in ("=&lt;b&gt;Late wins", ">Holds<"))
    assert (folder.path / "claims.csv").read_text().splitlines()[1].startswith("'=<b>Late wins,holds,Late,Whole,")
    write_report(judged(tmp_path, {})[0].path)
    assert not (folder.path / "claims.csv").exists()


def test_a_discounted_claim_has_the_plain_return_beside_it(tmp_path):
    runs = {"A": CACLA, "B": CACLA | {"sigma": 1}}
    claim = {"run": "A", "against": "B", "measure": "train_discounted_return"}
    folder, _ = trained(plan_of(tmp_path, runs, claims={"A wins": claim}, discount=0.5), tmp_path / "out")
    (row,) = read(folder.path).claims.itertuples()
    assert [row.plain_iqm, row.other_plain_iqm] == read(folder.path, measure="train_return").summary["iqm"].tolist()
    assert row.plain_iqm < row.iqm < 0


def test_a_training_episodes_discounted_return_on_the_fused_loop(tmp_path):
    keys = {"env": "DevRL/EarlyCartPole-v0", "record": ["train_discounted_return"], "discount": 0.9}
    curve = curve_of(run_job(recipe_of(tmp_path, CACLA, **keys), seed=0))
    last = 0.9 ** (curve["train_length"] - 1)  # Every reward is 1, but the last.
    assert curve["train_discounted_return"].tolist() == pytest.approx(((1 - last) / 0.1 - last).tolist())


def test_another_size_moves_a_claims_point(tmp_path):
    path = study_file(tmp_path, RUNS, claims={"Early": LATE | {"at": 3}})
    assert Study.load(path, episodes=60).plans[0].claims["Early"].at == 30


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        (LATE | {"run": "Lat"}, "unknown run 'Lat'.*Late"),
        (LATE | {"against": "Late"}, "with itself"),
        ({"run": "Late", "than": "Whole"}, "unknown key 'than'"),
        (LATE | {"expect": "beter"}, "unknown expect 'beter'.*better"),
        (LATE | {"at": 7}, "past the end of its runs, at 6 episodes"),
        (LATE | {"score": "until_threshold"}, "go together"),
        (LATE | {"threshold": 3}, "go together"),
        (LATE | {"expect": "the same", "measure": "test_length"}, "needs a `margin`"),
        (LATE | {"measure": "mean.speed"}, "speed"),
        ("Late is better", r"a mapping such as \{run: A, against: B\}"),
    ],
)
def test_a_claim_that_cannot_be_judged_is_refused(tmp_path, claim, message):
    with pytest.raises(StudyError, match=message):
        plan_of(tmp_path, RUNS, claims={"Late wins": claim}, margin=1)
