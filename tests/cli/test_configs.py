import subprocess
import sys
from pathlib import Path
from unittest.mock import ANY

import pytest
import rl_zoo3
import yaml
from rl_zoo3.hyperparams_opt import HYPERPARAMS_CONVERTER, HYPERPARAMS_SAMPLER

import devrl_sb3
from devrl_envs import ENV_IDS
from devrl_sb3 import ALGORITHM_NAMES
from devrl_sb3.cli.registry import register, zoo_settings
from devrl_sb3.config.checking import check
from devrl_sb3.config.entries import OUR_CONFIGS, ZOO_CONFIGS, find_entry
from devrl_sb3.config.python_text import evaluated
from devrl_sb3.config.reading import read
from tests.cli.probes import CHEETAH, OWN_LEARNERS, PARENTS, load

ALL = [*ALGORITHM_NAMES, *PARENTS]


@pytest.fixture(autouse=True)
def _registered():
    register()


@pytest.mark.slow
def test_register_adds_ours_and_leaves_the_zoos():
    program = (
        "import rl_zoo3; before = dict(rl_zoo3.ALGOS);"
        "from devrl_sb3.cli.registry import register; register();"
        "print(*(name for name, cls in rl_zoo3.ALGOS.items() if before.get(name) is not cls))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == list(ALGORITHM_NAMES)


def test_each_of_ours_can_be_built_and_tuned_by_name():
    for algo, class_name in ALGORITHM_NAMES.items():
        assert rl_zoo3.ALGOS[algo] is getattr(devrl_sb3, class_name)
        assert algo in HYPERPARAMS_SAMPLER.keys() & HYPERPARAMS_CONVERTER.keys()


@pytest.mark.parametrize("algo", ALL)
def test_each_body_has_an_entry_with_its_whole_body_and_baselines_have_its_discount(algo):
    assert (OUR_CONFIGS / f"{algo}.yml").exists()
    for env_id in ENV_IDS:
        settings, origin = find_entry(algo, env_id)
        assert origin.endswith(f"({env_id})")
        assert "development" not in check(algo, env_id, evaluated(settings)).arguments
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
    assert zoo_settings(algo, "Swimmer-v5") == {"policy": "MlpPolicy", "n_timesteps": ANY}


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
def test_the_zoos_files_read_as_pyyaml_reads_them_and_pass_our_checks_unchanged(algo):
    entries = yaml.safe_load((ZOO_CONFIGS / f"{algo}.yml").read_text())
    assert read(ZOO_CONFIGS / f"{algo}.yml").data == entries
    if algo == "ppo_lstm":
        del entries["default"]  # It names a policy that the class does not have.
    for env_id, entry in entries.items():
        given, configuration = evaluated(entry), check(algo, env_id, evaluated(entry))
        for key, value in configuration.arguments.items():
            if isinstance(value, str) and value.startswith("lin_"):
                assert float(value[4:]) == float(given[key][4:])
            else:
                assert value == (tuple(given[key]) if isinstance(value, tuple) else given[key]), (env_id, key)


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
    path.write_text(f"extends: TD3\n{CHEETAH}:\n  gamma: 0.5\n")
    assert find_entry("dev_td3", CHEETAH, str(path)).settings == zoo_settings("td3", CHEETAH) | {"gamma": 0.5}
    assert find_entry("dev_td3", "Pendulum-v1", str(path)).settings == zoo_settings("td3", "Pendulum-v1")


def test_anchors_other_packages_ids_and_a_prefixed_id_are_no_strays(tmp_path):
    path = tmp_path / "mine.yml"
    path.write_text(
        f"common: &common {{gamma: 0.5}}\nNotImported-v2: {{gamma: 0.1}}\nHalfCheetah-v5: {{gamma: 0.2}}\n"
        f"devrl_envs:{CHEETAH}:\n  <<: *common\n  sigma: 0.1\n"
    )
    assert find_entry("nfac", CHEETAH, str(path)).settings == {"gamma": 0.5, "sigma": 0.1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "should map environment ids"),
        (f"{CHEETAH}:\n", "should be followed by indented lines"),
        (f"{CHEETAH}:\n\tpolicy: MlpPolicy\n", "mine.yml:2"),
        (f"{CHEETAH}:\n  gamma: 0.9\n  gamma: 0.5\n", "'gamma' is repeated"),
        (f"{CHEETAH}:\n  n_timesteps: 10\n", "has no policy"),
        ("Pendulum-v1:\n  policy: MlpPolicy\n", f"no entry for {CHEETAH}"),
        ("extends: ppo\nDevRL/HalfCheeta-v0:\n  gamma: 0.5\n", f"did you mean '{CHEETAH}'"),
        ("default: {policy: MlpPolicy}\nHalfCheetah-v0: {gamma: 0.5}\n", f"did you mean '{CHEETAH}'"),
        (f"extends: ppo\n{CHEETAH}:\n  gamma: 0.9\nn_epochs: 3\n", "mine.yml:4: n_epochs: is a setting"),
        ("extends: ppo\ndevelopment: [{limb: ankles, control: 9}]\n", "development: is a setting"),
        (f"extends: ppo\n{CHEETAH}:\n  gamma: 0.9\npolicy_kwargs: {{net_arch: [4]}}\n", "is a setting"),
        ("extends: ppo\ngama: 0.9\n", "should be followed by indented lines"),
        (f"extend: ppo\n{CHEETAH}: {{policy: MlpPolicy}}\n", "extend: should be followed"),
        ("extends: ppo\nHalfCheetah: {gamma: 0.5}\n", f"did you mean '{CHEETAH}'"),
        ("extends: ppo\nDevRL-HalfCheetah-v0: {gamma: 0.5}\n", f"did you mean '{CHEETAH}'"),
        ("extends: ppo\ndevrl/halfcheetah-v0: {gamma: 0.5}\n", f"did you mean '{CHEETAH}'"),
        ("extends: ppo\nDevRL/HalfCheetah-v1: {gamma: 0.5}\n", f"did you mean '{CHEETAH}'"),
        ("extends: ppo\nHalfCheetah-v5: {gamma: 0.5}\n", "is another environment"),
        ("extends: ppo\nCheetah: {gamma: 0.5}\n", "unknown environment or key 'Cheetah'"),
        ("extends: ppo\ndefaults: {gamma: 0.5}\n", "did you mean 'default'"),
        (f"extends: ppo\nDefault: {{gamma: 0.5}}\n{CHEETAH}: {{n_epochs: 1}}\n", "did you mean 'default'"),
        (f"extends: ppo\n{CHEETAH}:\n  policy:\n", "mine.yml:3: 'policy' has no value"),
        (f"extends: ppo\n{CHEETAH}:\n  policy: null\n", "unknown policy None"),
        (f"extends: ppo\n{CHEETAH}:\n  policy_kwargs: dict(net_arch=[1,000])\n", "000 is ambiguous"),
        ("extends: pppo\n", "did you mean 'ppo'"),
    ],
)
def test_a_faulty_file_gets_one_line(devrl, text, cause):
    Path("mine.yml").write_text(text)
    assert cause in devrl.refuses(f"train --algo ppo --env {CHEETAH} -n 10 --conf-file mine.yml")
    assert not Path("logs").exists()
