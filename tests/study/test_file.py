"""Study files, as people type them."""

import pytest
import rl_zoo3

from devrl_sb3 import NFAC
from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.spec.planning import Overrides, load_plan
from tests.study.helpers import CACLA, plan_of, recipe_of

CLEAN = """\
env: DevRL/HalfCheetah-v0
steps: 1000000
seeds: 10
runs:
  Débile:
    algo: nfac
    learning_rate: 0.001
    development: [{limb: ankles, control: 10000}]
  TD3:
    algo: dev_td3
    buffer_size: 1000
    policy_kwargs: {net_arch: [8], activation_fn: ReLU}
"""


def load(tmp_path, content, **flags):
    path = tmp_path / "study.yml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_plan(path, Overrides(**flags))


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("0.001", "1e-3").replace("1000000", "1e6").replace("10000", "10_000").replace("1000\n", "1e3\n"),
        CLEAN.replace("0.001", "'1E-3'").replace("1000\n", '"1000"\n'),
        CLEAN.replace("nfac", "NFAC").replace("dev_td3", "DevTD3").replace("ReLU", "nn.relu"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("é", "e\u0301"),
    ],
    ids=["numbers", "quoted", "case", "windows", "utf-16", "decomposed"],
)
def test_other_spellings_give_the_same_plan(tmp_path, typed):
    plan = load(tmp_path, typed)
    assert plan == load(tmp_path, CLEAN)
    assert (plan.runs[0].name, plan.runs[0].recipe.budget) == ("Débile", 10**6)
    assert plan.runs[0].recipe.arguments["learning_rate"] == 0.001


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds:", "seds:", r":3: seds: unknown key 'seds' \(did you mean 'seeds'\?\)"),
        ("learning_rate", "learning_rte", r":7: runs.Débile.learning_rte: .*did you mean 'learning_rate'"),
        ("nfac", "NFCA", r":6: runs.Débile.algo: .*did you mean 'nfac'"),
        ("algo: nfac", "alg: nfac", r":5: runs.Débile: `algo` is missing; the keys here are: alg,"),
        ("Cheetah", "Cheeta", r":1: env: .*did you mean 'DevRL/HalfCheetah-v0'"),
        ("TD3:", "Débile:", r":9: 'Débile' is repeated; it is already on line 5"),
        ("seeds: 10", "seeds: 0", r":3: seeds: should be greater than or equal to 1"),
        ("seeds: 10", "seeds: yes", r":3: seeds: should be a number"),
        ("seeds: 10", "seeds: 10\nepisodes: 5", r"either `episodes` or `steps`, not both"),
        ("seeds: 10", "seeds: 10\nmeasure: test_retrun", r":4: measure: .*did you mean 'test_return'"),
        ("seeds: 10", "seeds: 10\nenv_kwargs: {gravty: 1}", r":4: env_kwargs: .*gravty"),
        ("0.001", "0,001", r":7: runs.Débile.learning_rate: .*'0,001' should be a valid number"),
        ("0.001", "-1", r":7: runs.Débile.learning_rate"),
        ("0.001", "lin_fast", r":7: runs.Débile.learning_rate"),
        ("10000}", "10,000}", r":8: a comma cuts a number"),
        ("[8]", "[1,000]", r":12: the number 000 is ambiguous"),
        ("1000000", "10.000", r":2: the number 10.000 is ambiguous"),
        ("ankles", "ankle", r":8: runs.Débile.development: .*did you mean 'ankles'"),
        ("control", "contrl", r":8: runs.Débile.development: .*did you mean 'control'"),
        ("control", "perceive: 20000, control", r":8: .*controlled \(10000\) before it is perceived"),
        ("net_arch", "net_arc", r":12: runs.TD3.policy_kwargs.net_arc: .*did you mean 'net_arch'"),
        ("ReLU", "RLU", r":12: runs.TD3.policy_kwargs.activation_fn: .*did you mean '.*LU'"),
        ("buffer_size: 1000", "gamma: 99", r":11: runs.TD3.gamma: should be less than or equal to 1"),
        ("buffer_size: 1000", "batch_size: 0.5", r":11: runs.TD3.batch_size"),
        ("buffer_size: 1000", "gradient_steps: true", r":11: runs.TD3.gradient_steps: should not be true"),
        ("buffer_size: 1000", "episodes: 5", r":11: runs.TD3.episodes: this study counts steps"),
        ("buffer_size: 1000", "seed: 5", r":11: runs.TD3.seed: .*first_seed"),
        ("buffer_size: 1000", "normalize: {norm_ob: true}", r":11: .*did you mean 'norm_obs'"),
        ("dev_td3", "td3\n    development: []", r":11: .*use dev_td3"),
        ("algo: nfac", "algo:\u00a0nfac", r":6: has a no-break space"),
        ("    algo: nfac", "\talgo: nfac", r":6: .*spaces, not tabs"),
    ],
)
def test_a_fault_is_refused_with_its_place(tmp_path, old, new, message):
    with pytest.raises(StudyError, match=message):
        load(tmp_path, CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "should hold lines"),
        (CLEAN.encode("cp1252"), "save it as UTF-8"),
        (b"a: &a [*a]", "aliases"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9)), "aliases"),
        (b"a: " + b"1" * 10**6, "at most 1,000,000 bytes"),
    ],
    ids=["empty", "cp1252", "cycle", "bomb", "large"],
)
def test_what_is_not_a_study_is_refused(tmp_path, content, message):
    with pytest.raises(StudyError, match=message):
        load(tmp_path, content)


@pytest.mark.parametrize(
    "line",
    [
        "policy_kwargs: \"dict(x=open('ran', 'w'))\"",
        "normalize: \"open('ran', 'w')\"",
        "replay_buffer_kwargs: \"open('ran', 'w')\"",
        "replay_buffer_class: \"open('ran', 'w')\"",
        "monitor_kwargs: \"open('ran', 'w')\"",
        "gamma: !!python/object/apply:builtins.open [ran, w]",
        "env_wrapper: trap.Wrapper",
        "vec_env_wrapper: trap.Wrapper",
        "callback: trap.Callback",
        "policy: trap.Policy",
        "policy_kwargs: {features_extractor_class: trap.Extractor}",
        "grid: {env_wrapper: [trap.Wrapper]}",
        "}}\nenv: 'trap:Pendulum-v1'\nanchors: {a: {",
    ],
)
def test_nothing_in_a_file_is_evaluated_or_imported(tmp_path, monkeypatch, line):
    (tmp_path / "trap.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    env = "" if "trap:" in line else "env: Pendulum-v1\n"
    with pytest.raises(StudyError, match=r"study.yml:\d"):
        load(tmp_path, f"{env}steps: 5\nseeds: 1\nruns: {{A: {{algo: td3, {line} }}}}")
    assert not (tmp_path / "ran").exists()


def test_names_stay_as_typed(tmp_path):
    names = ["1e-3", "no", "010", "2018-01-15", "null"]
    runs = "".join(f"  {name}: {{algo: cacla}}\n" for name in names)
    plan = load(tmp_path, f"env: Pendulum-v1\nsteps: 5\nseeds: 1\nruns:\n{runs}")
    assert [run.name for run in plan.runs] == names


def test_keys_are_merged_into_the_zoos_configuration(tmp_path, monkeypatch):
    entry = {
        "n_timesteps": 1e6,
        "gamma": 0.9,
        "n_steps": 64,
        "clip_range": "lin_0.2",
        "normalize": "{'norm_obs': True, 'norm_reward': False}",
        "policy_kwargs": "dict(\n  activation_fn=nn.ReLU, log_std_init=-2, net_arch=dict(pi=[8], vf=[9]))",
    }
    monkeypatch.setattr("devrl_sb3.study.spec.resolving.zoo_settings", lambda *_: dict(entry))
    run = {"algo": "ppo", "gamma": 0.8, "policy_kwargs": {"net_arch": {"vf": [3]}}}
    settings = recipe_of(tmp_path, run | {"base": "zoo"}).settings
    assert (settings["gamma"], settings["n_steps"], settings["clip_range"]) == (0.8, 64, "lin_0.2")
    assert settings["normalize"] == {"norm_obs": True, "norm_reward": False, "gamma": 0.8}
    expected = {"activation_fn": "ReLU", "log_std_init": -2, "net_arch": {"pi": [8], "vf": [3]}}
    assert expected.items() <= settings["policy_kwargs"].items()

    settings = recipe_of(tmp_path, {"algo": "ppo", "base": "none"}).settings
    assert (settings["n_steps"], settings["normalize"], settings["policy_kwargs"]["activation_fn"]) == (
        2048,
        False,
        "Tanh",
    )


def test_a_missing_zoo_configuration_names_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setitem(rl_zoo3.ALGOS, "mine", NFAC)
    with pytest.raises(StudyError, match="base: none"):
        recipe_of(tmp_path, {"algo": "mine", "base": "zoo"})


def test_a_default_is_a_setting_like_any_other(tmp_path, monkeypatch):
    before = recipe_of(tmp_path, {"algo": "nfac"}).identity
    assert recipe_of(tmp_path, {"algo": "nfac", "gae_lambda": before["gae_lambda"]}).identity == before
    monkeypatch.setattr(NFAC, "gae_lambda", 0.123)
    monkeypatch.setattr(NFAC.__init__, "__signature__", type("Later", (NFAC,), {}).__init__.__signature__)
    monkeypatch.setattr(NFAC, "policy_defaults", NFAC.policy_defaults | {"input_clip": 4.56})
    after = recipe_of(tmp_path, {"algo": "nfac"}).identity
    assert (after["gae_lambda"], after["policy_kwargs"]["input_clip"]) == (0.123, 4.56)


def test_scaling_moves_the_points_in_proportion(tmp_path):
    fixed = [{"limb": "hand", "perceive": 10, "control": 4000}, {"limb": "foot", "control": "never"}]
    automatic = [{"limb": "hand", "control": "auto", "max_episodes": 8000}]
    runs = {
        "fixed": CACLA | {"development": fixed, "seeds": 2, "episodes": 5000},
        "auto": CACLA | {"development": automatic},
        "grid": CACLA | {"grid": {"development.foot.control": [0, 10, 20, 3000]}},
    }
    plan = plan_of(tmp_path, runs, {"episodes": 100, "seeds": 3}, episodes=10_000, seeds=50)
    first, second, *cells = plan.runs
    assert first.recipe.settings["development"] == [{"limb": "hand", "perceive": 1, "control": 40}, fixed[1]]
    assert (first.recipe.budget, first.seed_count, second.recipe.budget, second.seed_count) == (50, 2, 100, 3)
    assert second.recipe.settings["development"] == [automatic[0] | {"min_episodes": 5, "max_episodes": 80}]
    assert [cell.recipe.settings["development"][0]["control"] for cell in cells] == [0, 1, 30]
    with pytest.raises(StudyError, match="scale it with --episodes"):
        plan_of(tmp_path, runs, {"steps": 100})
