import shlex
import shutil
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
import rl_zoo3
import rl_zoo3.train
import torch
from stable_baselines3.common.monitor import load_results
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from devrl_envs.half_cheetah import HalfCheetahEnv
from devrl_sb3 import ALGORITHM_NAMES, NFAC
from devrl_sb3.cli.registry import register
from devrl_sb3.training.vec_env import LeanVecEnv
from devrl_sb3.zoo import experiment
from devrl_sb3.zoo.experiment import Experiment
from devrl_sb3.zoo.run_folder import statistics_of
from tests.cli.probes import ACTIONS, CHEETAH, PARENTS, brief, load, model_file, run_folder, weights
from tests.study.helpers import CACLA, plan_of, trained

WAGE = "Probe/Wage-v0"
RECORDED = "env_wrapper:tests.cli.probes.RecordActions"


def saved_config(algo, env_id, number=1):
    return rl_zoo3.get_saved_hyperparams(str(model_file(algo, env_id, number).with_suffix("")))[0]


def evaluations(algo, env_id, number=1):
    return np.load(run_folder(algo, env_id, number) / "evaluations.npz")["results"]


def test_a_run_has_the_zoos_layout(devrl):
    devrl("train --algo nfac --env devrl_envs:DevRL/Acrobot-v0 -n 80 --eval-freq 80 --eval-episodes 1 --save-freq 80")
    folder = Path("logs/nfac/DevRL-Acrobot-v0_1")
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")} == {
        "0.monitor.csv",
        "DevRL-Acrobot-v0.zip",
        "DevRL-Acrobot-v0/args.yml",
        "DevRL-Acrobot-v0/command.txt",
        "DevRL-Acrobot-v0/config.yml",
        "best_model.zip",
        "evaluations.npz",
        "rl_model_80_steps.zip",
    }
    assert load("nfac", "DevRL/Acrobot-v0").gamma == 0.95


def test_a_run_of_the_zoos_own_gives_the_zoos_own_weights(devrl, monkeypatch):
    flags = "--algo td3 --env Pendulum-v1 -n 30 --seed 3 -params learning_starts:25 batch_size:8"
    devrl(f"train {flags}")
    monkeypatch.setattr(sys, "argv", ["train", *flags.split()])
    rl_zoo3.train.train()
    torch.testing.assert_close(weights("td3", "Pendulum-v1", 1), weights("td3", "Pendulum-v1", 2), rtol=0, atol=0)


@pytest.mark.parametrize("parent", PARENTS)
def test_without_development_a_run_repeats_its_parents(devrl, parent):
    for algo in (parent, f"dev_{parent}"):
        devrl(f"train --algo {algo} --env {CHEETAH} -n 30 --seed 1 -params {brief(algo)} {RECORDED}")
    np.testing.assert_array_equal(ACTIONS[:30], ACTIONS[30:])


@pytest.mark.parametrize("algo", ALGORITHM_NAMES)
def test_development_goes_on_through_i(devrl, algo):
    command = f"train --algo {algo} --env {CHEETAH} -n 40 --seed 0 --save-replay-buffer"
    devrl(
        f"{command} --env-kwargs max_episode_steps:10"
        f" -params {brief(algo)} {RECORDED} 'development:[{{limb: ankles, control: 6}}]'"
    )
    assert load(algo, CHEETAH).unlocks == []
    out = devrl(f"{command} -n 70 -i {model_file(algo, CHEETAH)}")
    assert ("Loading replay buffer" in out) == hasattr(rl_zoo3.ALGOS[algo], "load_replay_buffer")

    (unlock,) = load(algo, CHEETAH, 2).unlocks
    assert (unlock["episode"], unlock["step"]) == (6, 60)
    ankles = np.array(ACTIONS)[:, [2, 5]]
    assert not ankles[: unlock["step"]].any()
    assert ankles[unlock["step"] :].any(axis=0).all()
    assert "Mean episode length: 10.00" in devrl(f"enjoy --algo {algo} --env {CHEETAH} -n 20 --no-render")


def test_i_brings_the_replay_buffer_along(devrl):
    command = f"train --algo dev_td3 --env {WAGE} -n 20 --save-replay-buffer"
    devrl(f"{command} -params {brief('td3')}")
    devrl(f"{command} -i {model_file('dev_td3', WAGE)}")
    model = load("dev_td3", WAGE, 2)
    model.load_replay_buffer(run_folder("dev_td3", WAGE, 2) / "replay_buffer.pkl")
    assert model.replay_buffer.size() == 40


def test_i_keeps_the_runs_settings_but_for_those_given_again(devrl):
    devrl(f"train --algo nfac --env {WAGE} -n 20 --env-kwargs wage:3 -params gamma:0.5 sigma:0.3")
    devrl(f"train --algo nfac --env {WAGE} -i {model_file('nfac', WAGE)} -params sigma:0.2")
    model = load("nfac", WAGE, 2)
    assert (model.gamma, model.sigma) == (0.5, 0.2)
    assert load_results(str(run_folder("nfac", WAGE, 2)))["r"].tolist() == [30, 30]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-params gama:0.5", "did you mean 'gamma'"),
        ("-params gamma:2", "gamma"),
        ("-params 'policy_kwargs:{net_arch: [3]}'", "-i cannot change policy_kwargs"),
        ("-params normalize:true", "-i cannot change normalize"),
        ("-params 'development:[{actions: [7], control: 1}]'", "7"),
        ("--optimize", "--optimize"),
    ],
)
def test_i_checks_settings_as_a_new_run_does(devrl, flags, cause):
    devrl(f"train --algo nfac --env {WAGE} -n 10")
    assert cause in devrl.refuses(f"train --algo nfac --env {WAGE} -i {model_file('nfac', WAGE)} {flags}")
    assert not run_folder("nfac", WAGE, 2).exists()


def test_i_takes_the_settings_and_the_statistics_of_a_studys_seed(devrl, tmp_path):
    run = CACLA | {"env_kwargs": {"wage": 3}, "gamma": 0.5, "normalize": True, "frame_stack": 2}
    plan = plan_of(tmp_path, {"A": run}, env=WAGE, seeds=1)
    folder, _ = trained(plan, tmp_path / "study")
    devrl(f"train --algo cacla --env {WAGE} -n 20 -i {folder.seed_file(plan.runs[0], 0, '.zip')}")
    assert load_results(str(run_folder("cacla", WAGE)))["r"].tolist() == [30, 30]
    assert load("cacla", WAGE).gamma == 0.5
    assert statistics_of(model_file("cacla", WAGE)).obs_rms.count > 80
    assert "Mean reward: 30.00" in devrl(f"enjoy --algo cacla --env {WAGE} -n 10 --no-render")


def test_i_keeps_the_settings_of_a_model_that_lies_alone(devrl):
    NFAC("MlpPolicy", "DevRL/Acrobot-v0", gamma=0.5, policy_kwargs={"net_arch": [3]}).save("mine.zip")
    command = "train --algo nfac --env DevRL/Acrobot-v0 -n 10 -i mine.zip"
    devrl(command)
    assert load("nfac", "DevRL/Acrobot-v0").gamma == 0.5
    assert "-i cannot change policy_kwargs" in devrl.refuses(f"{command} -params 'policy_kwargs:{{net_arch: [4]}}'")


def test_i_refuses_a_normalised_model_without_its_statistics(devrl):
    devrl(f"train --algo nfac --env {WAGE} -n 10 -params normalize:true")
    shutil.copy(model_file("nfac", WAGE), "alone.zip")
    assert "statistics are not beside it" in devrl.refuses(f"train --algo nfac --env {WAGE} -n 10 -i alone.zip")


def test_i_on_a_checkpoint_goes_on_from_that_checkpoints_statistics(devrl):
    devrl(f"train --algo nfac --env {WAGE} -n 100 --save-freq 20 -params normalize:true")
    devrl(f"train --algo nfac --env {WAGE} -n 10 -i {run_folder('nfac', WAGE) / 'rl_model_20_steps.zip'}")
    assert round(statistics_of(model_file("nfac", WAGE, 2)).obs_rms.count) == 21 + 11


@pytest.mark.parametrize("algo", ["nfac", "td3", "dev_ppo"])
def test_i_with_the_same_seed_plays_other_episodes(devrl, algo):
    command = f"train --algo {algo} --env Pendulum-v1 -n 20 --seed 0 --env-kwargs max_episode_steps:5"
    devrl(f"{command} -params {brief(algo)} n_envs:1")
    for number in (1, 2):
        devrl(f"{command} -i {model_file(algo, 'Pendulum-v1', number)}")
    starts = {tuple(load(algo, "Pendulum-v1", number)._last_obs[0]) for number in (1, 2, 3)}
    assert len(starts) == 3


def test_an_environment_that_never_ends_stops_a_search_and_no_evaluation(devrl, monkeypatch):
    monkeypatch.setattr("devrl_sb3.config.environments.LONGEST_EPISODE", 7)
    command = "train --env StudyEndless-v0 --eval-freq 10 --eval-episodes 1"
    assert "max_episode_steps" in devrl.refuses(f"{command} --algo cmaes -n 1000 --eval-freq -1")
    devrl(f"{command} --algo cacla -n 10")
    assert np.load(run_folder("cacla", "StudyEndless-v0") / "evaluations.npz")["ep_lengths"].tolist() == [[7]]


@pytest.mark.slow
def test_the_installed_command_finds_environments_algorithms_and_wrappers_in_the_current_folder(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import gymnasium as gym, rl_zoo3, devrl_sb3\n"
        "gym.register('Mine-v0', 'gymnasium.envs.classic_control:PendulumEnv', max_episode_steps=10)\n"
        "class Rule(devrl_sb3.CACLA): pass\n"
        "rl_zoo3.ALGOS['rule'] = Rule\n"
    )
    (tmp_path / "wrappers.py").write_text("import gymnasium as gym\nclass Same(gym.Wrapper): pass\n")
    (tmp_path / "mine.yml").write_text("extends: cacla\ndefault: {env_wrapper: wrappers.Same}\n")
    for flags in ("train --conf-file mine.yml", "enjoy -f logs --no-render"):
        line = f"{flags} --algo rule --env Mine-v0 --gym-packages mine -n 10"
        subprocess.run([Path(sys.executable).with_name("devrl"), *line.split()], cwd=tmp_path, check=True)


@pytest.mark.parametrize(
    ("flags", "training", "evaluation"),
    [("", 20, 20), ("--env-kwargs wage:3", 30, 30), ("--eval-env-kwargs wage:5", 20, 50)],
)
def test_env_kwargs_reach_the_evaluation(devrl, flags, training, evaluation):
    Path("mine.yml").write_text(f"extends: nfac\n{WAGE}:\n  env_kwargs: {{wage: 2}}\n")
    devrl(f"train --algo nfac --env {WAGE} -n 20 --eval-freq 10 --conf-file mine.yml {flags}")
    assert set(load_results(str(run_folder("nfac", WAGE)))["r"]) == {training}
    assert set(evaluations("nfac", WAGE).flat) == {evaluation}


@pytest.mark.parametrize("algo", ["nfac", "td3", "dev_td3"])
def test_settings_may_be_plain_data(devrl, algo):
    Path("mine.yml").write_text(
        "default:\n  policy: MlpPolicy\n  n_timesteps: 2e1\n  learning_rate: 1e-5\n  gamma: '5e-1'\n"
        "  policy_kwargs: {net_arch: [7], activation_fn: tanh, optimizer_class: sgd}\n"
    )
    devrl(f"train --algo {algo} --env {WAGE} --conf-file mine.yml")
    model = load(algo, WAGE)
    assert (model.num_timesteps, model.lr_schedule(0.5), model.gamma) == (20, 1e-5, 0.5)
    layers = list(model.policy.modules())
    assert any(getattr(layer, "out_features", None) == 7 for layer in layers)
    assert not any(isinstance(layer, torch.nn.ReLU | torch.nn.LeakyReLU) for layer in layers)


def test_hyperparams_may_be_python_or_yaml_and_add_up(devrl):
    devrl(
        f"train --algo cacla --env {WAGE} -n 10 -params exploration:epsilon_greedy 'policy_kwargs:dict(net_arch=[3])'"
        " -params learning_rate:lin_1e-3 critic_learning_rate:lin_0.5 normalize:true"
    )
    model = load("cacla", WAGE)
    assert (model.exploration, model.policy_kwargs["net_arch"]) == ("epsilon_greedy", [3])
    assert (model.learning_rate(0.5), model.critic_learning_rate(0.5)) == (0.0005, 0.25)
    assert saved_config("cacla", WAGE)["normalize"] is True


@pytest.mark.parametrize("algo", ["nfac", "cmaes", "dev_ppo"])
def test_the_default_entry_serves_dict_observations(devrl, algo):
    devrl(f"train --algo {algo} --env Probe/DictWage-v0 -n 20 -params {brief(algo)}")
    assert "Mean reward: 10.00" in devrl(f"enjoy --algo {algo} --env Probe/DictWage-v0 -n 10 --no-render")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--algo nfca", "did you mean 'nfac'"),
        ("--env DevRL/HalfCheeta-v0", f"did you mean '{CHEETAH}'"),
        ("--env HalfCheetah-v0", f"did you mean '{CHEETAH}'"),
        ("--env CartPole-v1", "Box"),
        ("--sed 1", "did you mean '--seed'"),
        ("--seed 4294967296", "--seed"),
        ("--eval-episodes 0", "--eval-episodes"),
        ("--n-eval-envs 1000000000", "at most 4,096"),
        ("-n -5", "--n-timesteps"),
        ("-n 1000000000000000", "limit"),
        ("-params n_steps:4.000", "ambiguous"),
        ("-params 'policy_kwargs:dict(activation_fn=Relu)'", "'Relu' is not defined"),
        ("--env-kwargs frame_skip:2", "unknown argument"),
        ("--env-kwargs width:1000000000", "width must be a whole number from 1 to 16,384"),
        ("-n ten", "'ten'"),
        ("-n 0", "--n-timesteps"),
        ("-i missing.zip", "missing.zip"),
        ("--conf-file missing.yml", "missing.yml"),
        ("--conf-file my/settings.json", "should be a .yml"),
        ("--gym-packages no_such_package", "no_such_package"),
        ("--env-kwargs ctrl_cost:1", "did you mean 'ctrl_cost_weight'"),
        ("--eval-env-kwargs ctrl_cost:1", "did you mean 'ctrl_cost_weight'"),
        ("--env-kwargs ctrl_cost_weight:high", "ctrl_cost_weight"),
        ("--trial-id 0", "--storage"),
        ("-params gamma=0.5", "key:value"),
        ("-params gama:0.5", "did you mean 'gamma'"),
        ("-params gamma:1.5", "gamma=1.5"),
        ("-params seed:1", "use --seed"),
        ("-params n_envs:0", "n_envs=0"),
        ("-params learning_rate:-1", "learning_rate=-1"),
        ("-params learning_rate:exp_0.1", "lin_NUMBER"),
        ("-params policy:MlpPolcy", "did you mean 'MlpPolicy'"),
        ("-params 'policy_kwargs:{net_arc: [3]}'", "did you mean 'net_arch'"),
        ("-params 'development:[{limb: ankle, control: 1}]'", "'ankles'"),
        ("-params gamma:1.5 --optimize", "gamma=1.5"),
        ("--algo td3 -params 'development:[]'", "use --algo dev_td3"),
        ("--algo td3 -params batch_size:2.5", "batch_size=2.5"),
        ("--algo dev_td3 -params 'policy_kwargs:{net_arc: [3]}'", "did you mean 'net_arch'"),
        ("--algo td3 -params 'policy_kwargs:{activation_fn: rellu}'", "did you mean 'relu'"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(devrl, flags, cause):
    assert cause in devrl.refuses(f"train --algo nfac --env {CHEETAH} -n 10 -f runs/today {flags}")
    assert list(Path().iterdir()) == []


def test_a_mistake_leaves_earlier_runs_alone(devrl):
    devrl(f"train --algo nfac --env {WAGE} -n 10")
    before = sorted(Path().rglob("*"))
    devrl.refuses(f"train --algo nfac --env {WAGE} -params gamma:2")
    assert sorted(Path().rglob("*")) == before


@pytest.mark.parametrize("algo", ["nfac", "cacla", "td3", "ppo", "dev_sac"])
def test_a_diverged_run_gets_one_line_and_saves_no_model(devrl, algo):
    command = f"train --algo {algo} --env {WAGE} -n 60 --save-freq 50 --env-kwargs fail_after:5 -params {brief(algo)}"
    assert "diverged" in devrl.refuses(command)
    assert not list(Path().rglob("*.zip"))


def test_a_diverged_simulation_gets_one_line(devrl, monkeypatch):
    def start_too_fast(env):
        env.data.qvel[:] = 1e12

    monkeypatch.setattr(HalfCheetahEnv, "_start_episode", start_too_fast)
    assert "HalfCheetahEnv diverged" in devrl.refuses(f"train --algo nfac --env {CHEETAH} -n 10")
    assert not list(Path().rglob("*.zip"))


def test_runs_that_start_together_get_a_folder_each(devrl):
    register()
    runs = [Experiment(Namespace(), "nfac", WAGE, "logs") for _ in range(2)]
    models = [run.setup_experiment()[0] for run in runs]
    assert [Path(run.save_path) for run in runs] == [run_folder("nfac", WAGE, number) for number in (1, 2)]
    assert type(models[0].env) is LeanVecEnv


def test_the_zoos_time_limit_ends_an_episode_as_a_truncation(devrl):
    register()
    model, _ = Experiment(Namespace(), "nfac", CHEETAH, "logs").setup_experiment()
    assert model.env.env_is_wrapped(rl_zoo3.gym_patches.PatchedTimeLimit) == [True]
    model.env.reset()
    infos = [model.env.step(np.zeros((1, 6)))[3][0] for _ in range(200)]
    assert [info["TimeLimit.truncated"] for info in infos] == [False] * 199 + [True]


def test_the_recorded_command_can_be_run_again(devrl, monkeypatch):
    typed = ["python", "devrl", "train", "-params", "development:[{limb: ankles, control: 4}]"]
    monkeypatch.setattr(sys, "orig_argv", typed)
    devrl(f"train --algo nfac --env {WAGE} -n 10")
    assert shlex.split(next(Path().rglob("command.txt")).read_text()) == typed


def test_the_terminal_gets_few_tables_and_tensorboard_all(devrl, monkeypatch):
    monkeypatch.setattr(experiment, "STEPS_BETWEEN_LOGS", 200)  # Every second episode of this environment.
    monkeypatch.setattr(experiment, "SECONDS_BETWEEN_TABLES", 1e9)
    assert devrl(f"train --algo cacla --env {WAGE} -n 100 -tb board").count("ep_rew_mean") == 1
    events = EventAccumulator("board/Probe-Wage-v0/CACLA_1").Reload()
    assert [event.step for event in events.Scalars("rollout/ep_rew_mean")] == [20, 40, 60, 80, 100]


@pytest.mark.parametrize(("interval", "tables"), [(1, 5), (-2, 0)])
def test_a_chosen_log_interval_is_obeyed(devrl, interval, tables):
    assert devrl(f"train --algo cacla --env {WAGE} -n 50 --log-interval {interval}").count("ep_rew_mean") == tables


@pytest.mark.slow
def test_subprocesses_know_our_bodies(devrl):
    devrl(f"train --algo nfac --env {CHEETAH} -n 400 --eval-freq -1 --vec-env subproc -params n_envs:2")
    assert load_results(str(run_folder("nfac", CHEETAH)))["l"].tolist() == [200, 200]
