"""Nothing is lost, mixed in or overwritten."""

import errno
import itertools
import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.folder import Folder, file_name
from devrl_sb3.study.report.writing import write_report
from tests.study.helpers import CACLA, made_up, plan_of, trained


def by_seed(recipe, seed):
    outcome = made_up([seed] * 6)
    outcome.files[".zip"] = b"model %d" % seed
    return outcome


def contents(path):
    return {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_only_new_work_is_done(tmp_path):
    out = tmp_path / "out"
    assert trained(plan_of(tmp_path), out, by_seed)[1] == [("A", 0), ("A", 1)]
    assert trained(plan_of(tmp_path), out, by_seed)[1] == []
    more = plan_of(tmp_path, {"A": CACLA, "B": CACLA}, seeds=3, measure="train_return")
    assert trained(more, out, by_seed)[1] == [("B", 0), ("B", 1), ("A", 2), ("B", 2)]
    # A study made smaller forgets nothing.
    assert trained(plan_of(tmp_path, seeds=1), out, by_seed)[1] == []
    assert trained(more, out, by_seed)[1] == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"runs": {"A": CACLA | {"learning_rate": 0.02}}}, "learning_rate was 0.01, is now 0.02"),
        ({"runs": {"A": CACLA | {"policy_kwargs": {"net_arch": [5]}}}}, r"net_arch was \[4\], is now \[5\]"),
        ({"episodes": 5}, "can't be shortened from 6 episodes"),
        ({"test_every": 2}, "test_every was 1"),
        ({"env_kwargs": {"noisy": True}}, "noisy was not set"),
        ({"env": "Pendulum-v1", "runs": {"B": CACLA}}, "holds a study of StudyToy-v0"),
    ],
)
def test_other_settings_are_refused(tmp_path, change, message):
    folder, _ = trained(plan_of(tmp_path), tmp_path / "out", by_seed)
    before = contents(folder.path)
    with pytest.raises(StudyError, match=message):
        trained(plan_of(tmp_path, **change), folder.path, by_seed)
    assert contents(folder.path) == before


def test_a_run_stored_before_a_setting_existed_goes_on_at_that_settings_old_value(tmp_path):
    ddpg = {"algo": "thesis_ddpg", "base": "none"}
    folder, _ = trained(plan_of(tmp_path, {"A": ddpg}), tmp_path / "out", by_seed)
    (stored,) = folder.path.glob("runs/*/settings.json")
    recipe = json.loads(stored.read_text())
    del recipe["defaults"]["n_steps"], recipe["defaults"]["error_clip"]
    stored.write_text(json.dumps(recipe))
    with pytest.raises(StudyError, match="n_steps was 1, is now 3"):
        trained(plan_of(tmp_path, {"A": ddpg | {"n_steps": 3}}), folder.path, by_seed)
    assert trained(plan_of(tmp_path, {"A": ddpg}, seeds=3), folder.path, by_seed)[1] == [("A", 2)]


def test_a_name_stays_taken_after_its_run_leaves_the_file(tmp_path):
    trained(plan_of(tmp_path), tmp_path / "out", by_seed)
    trained(plan_of(tmp_path, {"B": CACLA}), tmp_path / "out", by_seed)
    with pytest.raises(StudyError, match="other settings"):
        trained(plan_of(tmp_path, {"A": CACLA | {"sigma": 0.123}}), tmp_path / "out", by_seed)


def test_a_failure_is_tried_again_and_a_divergence_is_not(tmp_path):
    statuses = ["finished", "failed", "diverged"]
    trained(plan_of(tmp_path, seeds=3), tmp_path / "out", lambda _, seed: made_up([1], statuses[seed]))
    assert trained(plan_of(tmp_path, seeds=3), tmp_path / "out", by_seed)[1] == [("A", 1)]


def test_a_run_that_only_failed_may_be_corrected(tmp_path):
    trained(plan_of(tmp_path, seeds=3), tmp_path / "out", lambda *_: made_up([1], "failed"))
    corrected = plan_of(tmp_path, {"A": CACLA | {"sigma": 0.123}})
    folder, _ = trained(corrected, tmp_path / "out", by_seed)
    assert contents(folder.path) == contents(trained(corrected, tmp_path / "clean", by_seed)[0].path)


def test_a_disk_that_fills_at_any_write_loses_nothing(tmp_path, monkeypatch):
    plan = plan_of(tmp_path)
    unbroken = contents(trained(plan, tmp_path / "unbroken", by_seed)[0].path)
    for room in range(9):  # The plan twice, the settings, and three files for each of two seeds.
        writes, out = itertools.count(), tmp_path / str(room)

        def fsync(_, writes=writes, room=room):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
            patch.setattr(os, "fsync", fsync)
            trained(plan, out, by_seed)
        assert trained(plan, out, by_seed)[1] == [("A", 0), ("A", 1)][room >= 6 :]
        assert contents(out) == unbroken


def test_a_second_command_is_refused(tmp_path):
    plan = plan_of(tmp_path)
    with Folder(tmp_path / "out").claimed(plan), pytest.raises(StudyError, match="another `devrl study`"):
        trained(plan, tmp_path / "out", by_seed)


def test_somebody_elses_files_are_left_alone(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(StudyError, match=r"has its own summary\.csv"):
        trained(plan_of(tmp_path), tmp_path, by_seed)


def test_a_damaged_curve_is_named(tmp_path):
    plan = plan_of(tmp_path)
    folder, _ = trained(plan, tmp_path / "out", by_seed)
    path = folder.seed_file(plan.runs[0], 1, ".csv")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(StudyError, match=r"5 rows for 6 episodes.*delete seed-1\.json"):
        write_report(folder)


@pytest.mark.parametrize("cut", [2, 4, 9])
def test_a_curve_cut_inside_its_last_row_is_never_scored_and_is_trained_again(tmp_path, cut):
    plan = plan_of(tmp_path)
    folder, _ = trained(plan, tmp_path / "out", by_seed)
    whole, path = contents(folder.path), folder.seed_file(plan.runs[0], 1, ".csv")
    path.write_bytes(path.read_bytes()[:-cut])
    with pytest.raises(StudyError, match="last row is cut"):
        write_report(folder)
    assert trained(plan, folder.path, by_seed)[1] == [("A", 1)]
    assert contents(folder.path) == whole


def test_a_curve_saved_on_windows_is_whole(tmp_path):
    plan = plan_of(tmp_path)
    folder, _ = trained(plan, tmp_path / "out", by_seed)
    path = folder.seed_file(plan.runs[0], 1, ".csv")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert write_report(folder).main[0].shown_scores.tolist() == [0, 1]


def as_format_1(folder):
    for path in folder.path.glob("runs/*/*.json"):
        stored = json.loads(path.read_text())
        later = ("checksums", "best_by", "best_episode", "revision", "code")
        path.write_text(json.dumps({key: value for key, value in stored.items() if key not in later}))


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize("suffix", [".zip", ".vecnormalize.pkl"])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_a_lost_model_is_named_and_is_trained_again(tmp_path, is_format_1, suffix, damage):
    plan = plan_of(tmp_path, {"A": CACLA | {"normalize": True}})
    folder, _ = trained(plan, tmp_path / "out")
    if is_format_1:
        as_format_1(folder)
    damage(folder.seed_file(plan.runs[0], 1, suffix))
    assert f"seed-1{suffix} is" in write_report(folder).cautions[0]
    seeds = pd.read_csv(folder.path / "seeds.csv")
    assert (seeds["status"].tolist(), seeds["model"].isna().tolist()) == (["finished", "model lost"], [False, True])
    assert trained(plan, folder.path)[1] == [("A", 1)]
    assert write_report(folder).main[0].shown_scores.tolist() == pytest.approx(seeds["score"].tolist())


def test_results_without_their_settings_never_pass_for_anothers(tmp_path):
    other = plan_of(tmp_path, {"A": {"algo": "nfac"}})
    folder, _ = trained(plan_of(tmp_path), tmp_path / "out", by_seed)
    (settings,) = folder.path.glob("runs/*/settings.json")
    settings.unlink()
    with pytest.raises(StudyError, match="algo was cacla, is now nfac"):
        trained(other, folder.path, by_seed)
    trained(plan_of(tmp_path, {"B": CACLA}), folder.path, by_seed)
    assert json.loads(settings.read_text())["algo"] == "cacla"
    settings.unlink()
    with pytest.raises(StudyError, match=r"no settings\.json"):
        trained(other, folder.path, by_seed)


def test_a_run_copied_in_from_another_study_is_not_reported_as_this_ones(tmp_path):
    folder, _ = trained(plan_of(tmp_path), tmp_path / "out", by_seed)
    other, _ = trained(plan_of(tmp_path, {"A": CACLA | {"sigma": 0.9}}), tmp_path / "other", by_seed)
    shutil.copytree(other.path / "runs", folder.path / "runs", dirs_exist_ok=True)
    with pytest.raises(StudyError, match=r"sigma was 0\.9"):
        write_report(folder)


def test_a_search_of_format_1_is_kept_but_not_added_to(tmp_path):
    search = {"A": {"algo": "random_search"}}
    folder, _ = trained(plan_of(tmp_path, search), tmp_path / "out", lambda _, seed: made_up([seed] * 6))
    as_format_1(folder)
    assert trained(plan_of(tmp_path, search | {"B": CACLA}), folder.path, by_seed)[1] == [("B", 0), ("B", 1)]
    before = contents(folder.path)
    with pytest.raises(StudyError, match="another release's random_search"):
        trained(plan_of(tmp_path, search, seeds=3), folder.path, by_seed)
    assert contents(folder.path) == before


def test_file_names_are_safe_and_distinct():
    names = ["../up", "a/b", "a:b", "A/b", "..", "CON", "Débile", "语" * 200, "-rf", "a\\b"]
    made = [file_name(name) for name in names]
    assert len({name.lower() for name in made}) == len(names)
    assert all(len(name.encode()) < 230 and name[0] not in ".-" and not set(name) & set('/\\:*?"<>|') for name in made)
    assert file_name("Débile").startswith("Débile-")


@pytest.fixture
def first_format(tmp_path):
    """Written by the first release. Never make it again: later ones are held to it."""
    return Folder(shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "old"))


def test_a_folder_of_format_1_opens(first_format):
    findings = write_report(first_format)
    assert dict(findings.tally) == {"finished": 7, "diverged": 1, "pending": 0}
    summary = pd.read_csv(first_format.path / "summary.csv")
    assert summary["role"].tolist() == ["run", "confirmation", "search", "search"]
    curves = pd.read_csv(first_format.path / "curves.csv").query("run == 'Late foot'")
    # One of its two seeds diverged, and counts as the worst test of that run.
    late_foot = (curves.query("seed == 0")["test_return"].iloc[-1] + curves["test_return"].min()) / 2
    assert summary["iqm"].tolist() == pytest.approx([late_foot, -17.492044, -15.274993, -14.668348])
    assert findings.main[0].unlocks["foot", "control"][0]["episodes"] == 2
    assert len(pd.read_csv(first_format.path / "curves.csv")) == 7 * 4 + 2


def test_a_later_format_is_refused(first_format):
    manifest = first_format.path / "study.json"
    manifest.write_text(json.dumps({"format": 99}))
    with pytest.raises(StudyError, match="format 99, from a later devrl"):
        write_report(first_format)
