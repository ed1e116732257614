from pathlib import Path

import pytest
import rl_zoo3
import yaml
from rl_zoo3.hyperparams_opt import HYPERPARAMS_CONVERTER, HYPERPARAMS_SAMPLER

import devrl_sb3
from devrl_envs import ENV_IDS
from devrl_sb3 import ALGORITHM_NAMES
from devrl_sb3.cli.configs import OUR_CONFIGS, ZOO_CONFIGS, find_entry, read_entries
from devrl_sb3.cli.hyperparams import check_entry
from devrl_sb3.cli.registry import register, zoo_settings
from tests.cli.probes import CHEETAH, OWN_LEARNERS, PARENTS, load

ALL = [*ALGORITHM_NAMES, *PARENTS]


@pytest.fixture(autouse=True)
def _registered():
    register()


def test_register_adds_ours_and_leaves_the_zoos():
    before = dict(rl_zoo3.ALGOS)
    register()
    assert before == rl_zoo3.ALGOS
    assert rl_zoo3.ALGOS["sac"].__module__.startswith("stable_baselines3")
    for algo, class_name in ALGORITHM_NAMES.items():
        assert rl_zoo3.ALGOS[algo] is getattr(devrl_sb3, class_name)
        assert algo in HYPERPARAMS_SAMPLER.keys() & HYPERPARAMS_CONVERTER.keys()


@pytest.mark.parametrize("algo", ALL)
def test_each_body_has_an_entry_with_its_whole_body_and_baselines_have_its_discount(algo):
    assert (OUR_CONFIGS / f"{algo}.yml").exists()
    for env_id in ENV_IDS:
        settings, origin = find_entry(algo, env_id)
        assert origin.endswith(f"({env_id})")
        assert "development" not in check_entry(algo, settings)
        if algo.removeprefix("dev_") in ("ddpg", "td3", "sac", "ppo"):
            assert settings["gamma"] == (0.9 if "Acrobot" in env_id else 0.99)


@pytest.mark.slow
@pytest.mark.parametrize("env_id", [*ENV_IDS, "Pendulum-v1"])
@pytest.mark.parametrize("algo", ALL)
def test_each_entry_trains_as_shipped(devrl, algo, env_id):
    devrl(f"train --algo {algo} --env {env_id} -n 250 --seed 0")
    assert load(algo, env_id).num_timesteps >= 250


@pytest.mark.parametrize("algo", OWN_LEARNERS)
def test_our_learners_have_a_default_entry(algo):
    assert zoo_settings(algo, "Hopper-v5") == read_entries(str(OUR_CONFIGS / f"{algo}.yml"))["default"]


@pytest.mark.parametrize("parent", PARENTS)
def test_a_developing_algorithm_has_its_parents_entry(parent):
    for env_id in [*ENV_IDS, "Pendulum-v1", "Hopper-v5"]:
        assert zoo_settings(f"dev_{parent}", env_id) == zoo_settings(parent, env_id)


@pytest.mark.parametrize("algo", ["td3", "ppo", "tqc"])
def test_the_zoos_environments_keep_the_zoos_entries(algo):
    theirs = yaml.safe_load((ZOO_CONFIGS / f"{algo}.yml").read_text())
    assert zoo_settings(algo, "Pendulum-v1") == theirs["Pendulum-v1"]
    assert zoo_settings(algo, "Probe/Wage-v0") == theirs["default"]


@pytest.mark.slow
@pytest.mark.parametrize("algo", sorted(path.stem for path in ZOO_CONFIGS.glob("*.yml") if path.stem != "her"))
def test_our_checks_change_none_of_the_zoos_entries(algo):
    for entry in yaml.safe_load((ZOO_CONFIGS / f"{algo}.yml").read_text()).values():
        assert check_entry(algo, entry) == entry


def test_settings_are_a_fresh_copy():
    zoo_settings("td3", CHEETAH)["policy_kwargs"]["net_arch"].clear()
    assert zoo_settings("td3", CHEETAH)["policy_kwargs"]["net_arch"] == [400, 300]


def test_an_unknown_algorithm_has_no_settings():
    with pytest.raises(LookupError, match="did you mean 'nfac'"):
        zoo_settings("nfca", CHEETAH)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "my settings.yml"
    path.write_text(f"{CHEETAH}:  # σ\n  sigma: 1e-3\n  n_timesteps: 1.5E6\n  name: '1e3'\n", encoding, newline=newline)
    assert find_entry("nfac", CHEETAH, str(path)).settings == {"sigma": 0.001, "n_timesteps": 1_500_000, "name": "1e3"}


def test_a_python_file_is_a_configuration_too(tmp_path):
    path = tmp_path / "settings.py"
    path.write_text("hyperparams = {'default': {'sigma': 2 ** -1}}", "utf-8-sig")
    assert find_entry("nfac", CHEETAH, str(path)).settings == {"sigma": 0.5}


def test_extends_lays_an_entry_over_the_shipped_one(tmp_path):
    path = tmp_path / "mine.yml"
    path.write_text(f"extends: td3\n{CHEETAH}:\n  gamma: 0.5\n")
    assert find_entry("dev_td3", CHEETAH, str(path)).settings == zoo_settings("td3", CHEETAH) | {"gamma": 0.5}
    assert find_entry("dev_td3", "Pendulum-v1", str(path)).settings == zoo_settings("td3", "Pendulum-v1")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "should map environment ids"),
        (f"{CHEETAH}:\n", "should be followed by indented lines"),
        (f"{CHEETAH}:\n\tpolicy: MlpPolicy\n", "line 2"),
        (f"{CHEETAH}:\n  gamma: 0.9\n  gamma: 0.5\n", "gamma is written twice"),
        (f"{CHEETAH}:\n  n_timesteps: 10\n", "has no policy"),
        ("Pendulum-v1:\n  policy: MlpPolicy\n", f"no entry for {CHEETAH}"),
        ("extends: ppo\nDevRL/HalfCheeta-v0:\n  gamma: 0.5\n", f"did you mean '{CHEETAH}'"),
        ("default: {policy: MlpPolicy}\nHalfCheetah-v0: {gamma: 0.5}\n", f"did you mean '{CHEETAH}'"),
        ("extends: pppo\n", "did you mean 'ppo'"),
    ],
)
def test_a_faulty_file_gets_one_line(devrl, text, cause):
    Path("mine.yml").write_text(text)
    assert cause in devrl.refuses(f"train --algo ppo --env {CHEETAH} -n 10 --conf-file mine.yml")
    assert not Path("logs").exists()
