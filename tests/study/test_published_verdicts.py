"""The tables that keep a study's seeds in the repository give the verdicts of the study itself."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import verdicts
from benchmarks.publish import DOCS
from benchmarks.seed_tables import SeedTables
from devrl_sb3.study import Study, StudyError, read
from tests.study.helpers import InProcess, made_up, plan_of, study_file, trained
from tests.study.test_claims import LATE, RUNS, scoring

CLAIMS = {
    "Late wins": LATE,
    "Late starts worse": LATE | {"expect": "worse", "at": 3},
    "Late takes longer": LATE | {"score": "until_threshold", "threshold": 5, "expect": "worse"},
    "Twin wins": {"run": "Twin", "against": "Whole"},
}
STUDY = {"seeds": {"min": 10, "max": 20}, "claims": CLAIMS, "first_seed": 70}


def with_a_divergence(recipe, seed):
    return made_up([10] * 4, "diverged") if (seed, recipe.arguments["sigma"]) == (71, 0.3) else scoring(recipe, seed)


def tables_of(tmp_path, **changes):
    return SeedTables(plan_of(tmp_path, RUNS, **STUDY | changes), tmp_path / "kept")


def test_a_study_that_goes_on_from_its_tables_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    whole, jobs = trained(plan_of(tmp_path, RUNS, **STUDY), tmp_path / "whole", with_a_divergence)
    begun, first_jobs = trained(plan_of(tmp_path, RUNS, **STUDY | {"seeds": 4}), tmp_path / "begun", with_a_divergence)
    tables_of(tmp_path).add(begun)

    cluster, study = InProcess(with_a_divergence), Study.load(study_file(tmp_path, RUNS, **STUDY))
    monkeypatch.setattr("devrl_sb3.study.run.cluster.connect", cluster.connect)
    verdicts.train_missing(study, tables_of(tmp_path), tmp_path / "parts", None, [])
    assert sorted(first_jobs + cluster.jobs) == sorted(jobs)

    tables, found = tables_of(tmp_path), read(whole.path)
    verdicts.publish(tables, tables.rulings())
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "kept-claims.csv"), found.claims, atol=1e-3, check_dtype=False)
    assert set(found.claims["verdict"]) == {"holds", "too few seeds to tell"}
    assert (tmp_path / "kept.png").exists()
    for kept, result in zip(tables.results(tables.plan), found.main, strict=True):
        assert kept.lost[6].tolist() == result.lost[6].tolist()
        sound = ~kept.lost[6]
        assert np.allclose(kept.samples["episodes", "score"][sound, -1], result.scores[6][sound], rtol=1e-3)


def test_seeds_after_a_failed_one_wait_for_it(tmp_path):
    def crashing(recipe, seed):
        return made_up([], "failed") if seed == 72 else scoring(recipe, seed)

    tables = tables_of(tmp_path)
    tables.add(trained(plan_of(tmp_path, RUNS, **STUDY | {"seeds": 10}), tmp_path / "out", crashing)[0])
    assert [len(result.records) for result in tables.results(tables.plan)] == [2, 2, 2]
    assert [run.seeds for run in tables.missing(tables.rulings())] == [range(72, 80)] * 3


def test_seeds_of_other_settings_are_not_added(tmp_path):
    tables_of(tmp_path).add(trained(plan_of(tmp_path, RUNS, **STUDY | {"seeds": 1}), tmp_path / "a", scoring)[0])
    before = (tmp_path / "kept.csv").read_bytes()
    other, _ = trained(plan_of(tmp_path, RUNS, **STUDY | {"seeds": 2, "test_every": 2}), tmp_path / "b", scoring)
    for tables in (tables_of(tmp_path), tables_of(tmp_path, test_every=2)):
        with pytest.raises(StudyError, match="other settings"):
            tables.add(other)
    assert (tmp_path / "kept.csv").read_bytes() == before


@pytest.mark.parametrize("kept", sorted(DOCS.glob("figure-*-curves.jsonl")), ids=lambda path: path.name)
def test_the_page_of_results_has_the_verdicts_that_the_published_seeds_give(kept):
    name = kept.name.removesuffix("-curves.jsonl")
    rulings = SeedTables(Study.load(name).plans[0], DOCS / name).rulings()
    page = (DOCS / "thesis.md").read_text(encoding="utf-8")
    assert rulings
    assert [each.name for each in rulings if f"| {each.name} {verdicts.page_row(each)}\n" not in page] == []
