"""The two commands, with the jobs in this process."""

import errno

import pandas as pd
import pytest
import yaml

from devrl_sb3 import CACLA as Algorithm
from devrl_sb3.cli import study as command
from tests.study.helpers import CACLA, InProcess, study_file


@pytest.fixture
def executor(monkeypatch):
    stand_in = InProcess()
    monkeypatch.setattr("devrl_sb3.study.run.cluster.connect", stand_in.connect)
    return stand_in


def test_a_study_with_a_seed_that_fails_and_then_does_not(tmp_path, executor, capsys):
    fuse, out = tmp_path / "fuse", tmp_path / "out"
    fuse.touch()
    file = study_file(tmp_path, seeds=3, env_kwargs={"fault": "raise", "fuse": str(fuse)})
    assert command.study([str(file), "--out", str(out)]) == 1
    assert "A, seed 1 failed: RuntimeError: the <b>motor</b> burned" in capsys.readouterr().err
    assert pd.read_csv(out / "seeds.csv")["status"].tolist() == ["finished", "failed", "finished"]

    fuse.unlink()
    assert command.study([str(file), "--out", str(out)]) == 0
    assert executor.jobs[3:] == [("A", 1)]
    seeds, curves = pd.read_csv(out / "seeds.csv"), pd.read_csv(out / "curves.csv")
    assert [Algorithm.load(out / model).num_timesteps for model in seeds["model"]] == seeds["steps"].tolist()
    assert seeds["score"].tolist() == curves.query("episode == 6")["test_return"].tolist()

    assert command.report([str(out), "--measure", "train_return", "--score", "best", "--at", "3"]) == 0
    expected = curves.query("episode <= 3").groupby("seed")["train_return"].max()
    assert pd.read_csv(out / "seeds.csv")["score"].tolist() == pytest.approx(expected.tolist())


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space"), 3)])
def test_a_stop_says_how_to_go_on(tmp_path, executor, capsys, error, status):
    def stop(*_):
        raise error

    executor.work = stop
    assert command.study([str(study_file(tmp_path)), "--out", str(tmp_path / "out")]) == status
    assert "the same command goes on" in capsys.readouterr().err


def test_check_prints_the_plan_and_writes_nothing(tmp_path, executor, capsys):
    flags = ["--check", "--episodes", "1e3", "--seeds", "1_0", "--first-seed", "100", "--out", str(tmp_path / "out")]
    assert command.study([str(study_file(tmp_path, {"Late": CACLA})), *flags]) == 0
    printed = yaml.safe_load(capsys.readouterr().out)
    assert printed["jobs"] == 10
    assert {"episodes": 1000, "first_seed": 100, "learning_rate": 0.01}.items() <= printed["runs"]["Late"].items()
    assert (executor.jobs, (tmp_path / "out").exists()) == ([], False)


@pytest.mark.parametrize(
    ("run", "arguments", "message"),
    [
        (command.study, ["figure-6.88"], "did you mean 'figure-6.8'"),
        (command.study, ["figure-6.8", "--gym-packages", "no_such_package"], "No module named 'no_such_package'"),
        (command.report, ["."], "not a study's folder"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(tmp_path, monkeypatch, capsys, run, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert run(arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_the_model_of_a_seeds_row_is_the_one_that_was_scored(tmp_path, executor):
    out = tmp_path / "out"
    assert command.study([str(study_file(tmp_path, score="best", episodes=20)), "--out", str(out)]) == 0
    seeds, curves = pd.read_csv(out / "seeds.csv"), pd.read_csv(out / "curves.csv")
    best_steps = curves.loc[curves.groupby("seed")["test_return"].idxmax(), "step"].tolist()
    assert best_steps != seeds["steps"].tolist()
    assert [Algorithm.load(out / model).num_timesteps for model in seeds["model"]] == best_steps
    assert command.report([str(out), "--score", "final"]) == 0
    assert pd.read_csv(out / "seeds.csv")["model"].tolist() == seeds["last_model"].tolist()
    for flags in (["--at", "3"], ["--lower-is-better"]):
        assert command.report([str(out), *flags]) == 0
        assert pd.read_csv(out / "seeds.csv")["model"].isna().all()
