"""`devrl train` and `devrl study` read, check and build alike."""

import io
from pathlib import Path

import pytest
import rl_zoo3
import torch

from devrl_sb3.cli import main
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.run.job import run_job
from devrl_sb3.study.spec.planning import load_plan
from tests.cli.probes import load

ENV = "Probe/Wage-v0"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(algo, lines, env=ENV):
    Path("zoo.yml").write_text(f"default:\n  policy: MlpPolicy\n  n_timesteps: 40\n  {lines}\n")
    return main(f"train --algo {algo} --env {env} --conf-file zoo.yml --seed 0 --eval-freq -1 --device cpu".split())


def plan(algo, lines, env=ENV):
    lines = lines.replace("\n", "\n  ")
    Path("study.yml").write_text(
        f"env: {env}\nsteps: 40\nseeds: 1\nbase: none\nruns:\n  A:\n    algo: {algo}\n    {lines}\n"
    )
    return load_plan(Path("study.yml"))


@pytest.mark.parametrize(
    ("algo", "lines", "env"),
    [
        ("nfacq", "normalize: true\n  frame_stack: 2\n  n_envs: 2\n  reward_scale: 1", ENV),
        ("cacla", "learning_rate: lin_1e-2\n  env_kwargs: {wage: 3}", "Probe/DictWage-v0"),
        ("ppo", "n_steps: 20\n  batch_size: 1e1\n  clip_range: lin_0.2\n  normalize: {}", "Probe/DictWage-v0"),
        (
            "dev_td3",
            "noise_type: normal\n  noise_std: 0.3\n  learning_starts: 30\n  buffer_size: 50\n  train_freq: [2, step]\n"
            "  policy_kwargs: {net_arch: [4], activation_fn: GELU}\n  development: [{actions: [1], control: 2}]",
            ENV,
        ),
    ],
    ids=["stacked", "dict", "ppo", "noise"],
)
def test_the_same_settings_and_seed_give_the_same_weights(algo, lines, env):
    assert train(algo, lines, env) == 0
    outcome = run_job(plan(algo, lines, env).runs[0].recipe, seed=0)
    of_study = rl_zoo3.ALGOS[algo].load(io.BytesIO(outcome.files[".zip"]), device="cpu")
    assert outcome.record.learned
    torch.testing.assert_close(of_study.policy.state_dict(), load(algo, env).policy.cpu().state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("algo", "lines", "cause"),
    [
        ("nfac", "n_steps: 4.000", "4.000 is ambiguous"),
        ("nfac", "n_steps: 0400", "0400 is ambiguous"),
        ("nfac", "policy_kwargs: {net_arch: [1,024]}", "024 is ambiguous"),
        ("nfac", "n_steps: 1:30", "valid integer"),
        ("nfac", "gamma:", "'gamma' has no value"),
        ("nfac", "development:", "'development' has no value"),
        ("nfac", "development: [{actions: [0], control: }]", "'control' has no value"),
        ("nfac", "development: [{actions: [0], control:400}]", "'control:400' has no value"),
        ("nfac", "development: [{actions: [0], control: 4,000}]", "a comma cuts a number"),
        ("nfac", "n_envs: 1000000000", "limit of 4,096"),
        ("nfac", "frame_stack: 1e9", "limit of 1,000"),
        ("cmaes", "population_size: 1e9", "limit of 100,000"),
        ("td3", "batch_size: 1e10", "limit of 10,000,000"),
        ("ppo", "policy_kwargs: {net_arch: [1e9]}", "limit of 65,536"),
        ("ppo", "policy_kwargs: {net_arch: [64, 0]}", "greater than or equal to 1"),
        ("ppo", "gamma: 99", "less than or equal to 1"),
        ("ppo", "learning_rate: -1", "greater than or equal to 0"),
        ("ppo", "normalize: {norm_ob: true}", "did you mean 'norm_obs'"),
        ("td3", "noise_std: 0.1", "needs a `noise_type`"),
        ("td3", "noise_type: abnormal\n  noise_std: 0.1", "'normal' or 'ornstein-uhlenbeck'"),
        ("td3", "normalize: true\n  frame_stack: 2", "stacked frames"),
        (
            "nfac",
            "x0: &a0 [1]\n  " + "".join(f"x{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n  " for n in range(12)),
            "aliases",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_the_same_fault_is_refused_by_both_with_its_line(algo, lines, cause, capsys):
    assert train(algo, lines) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert "zoo.yml:" in message
    with pytest.raises(StudyError, match=r"study.yml:\d") as refusal:
        plan(algo, lines)
    assert cause in str(refusal.value)


def test_an_environments_own_keys_stay_numbers():
    (run,) = plan("nfac", "env_kwargs: {as_dict: false, render_mode: null, wage: {1: 2}}").runs
    assert run.recipe.setup["env_kwargs"]["wage"] == {1: 2}
