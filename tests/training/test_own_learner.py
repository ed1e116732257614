"""What a user's learner gets, and how its rule is compiled."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from devrl_sb3 import CACLA, NFAC, Actor, Agent, EachStep, Q, Replay, Search, Target, Trajectories, V, register, rule
from devrl_sb3.toolkit import Count, Positive, bootstrap, fit, td_errors, uniform
from devrl_sb3.training import registry
from tests.toys import CARTPOLE, CHEETAH, Limbed, OnStep, reloaded, small, weights

GUIDE = Path(__file__).parents[2] / "docs" / "your-learner.md"
SOURCE = re.findall(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)[0]
STEP = 1.0


@pytest.fixture(scope="module")
def guide():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "LEARNERS", dict(registry.LEARNERS))
        patch.setattr(registry, "LISTENERS", [])
        exec(SOURCE, names := {"__name__": "cacla_var"})
    return names["CACLAVar"]


def test_the_guides_learner_is_short_and_has_no_private_name():
    assert len(SOURCE.splitlines()) < 40
    assert not re.search(r"\b_\w", SOURCE)


def test_it_runs_fused_develops_and_resumes(guide, tmp_path):
    settings = {"cls": guide, "development": [{"limb": "ankles", "control": 150, "unit": "steps"}]}
    fused, plain = (small("", env, **settings).learn(300) for env in (CHEETAH, gym.Wrapper(gym.make(CHEETAH))))
    small("", CHEETAH, **settings).learn(90).checkpoint(tmp_path / "run")
    resumed = guide.resume(tmp_path / "run", CHEETAH).learn(210)
    assert (fused.is_fused, resumed.is_fused, plain.is_fused, fused.policy.body.is_whole) == (True, True, False, True)
    for other in (plain, resumed, reloaded(fused)):
        assert np.array_equal(weights(other), weights(fused))
        assert other.state.variance == fused.state.variance != 1


def test_both_backends_give_it_the_same_numbers(guide):
    compiled, autograd = (small("", cls=guide, backend=each).learn(40) for each in ("compiled", "autograd"))
    np.testing.assert_allclose(weights(compiled), weights(autograd), atol=1e-5)


def test_its_settings_are_shown_and_checked(guide):
    assert inspect.signature(guide).parameters["beta"].default == 0.001
    with pytest.raises(ValueError, match="beta=2 should be less than or equal to 1"):
        small("", cls=guide, beta=2)
    with pytest.raises(TypeError, match="did you mean 'beta'"):
        small("", cls=guide, betta=0.1)


def learner(update, **attributes):
    parts = {"networks": {"actor": Actor(), "critic": V()}, "feed": EachStep(), "initial_state": {"total": 0.0}}
    return type("Mine", (Agent,), parts | {"update": rule(update)} | attributes)


def step():
    return STEP


def test_a_global_that_has_changed_is_read_again(monkeypatch):
    def update(nets, batch, settings, state):
        state.total += step()

    model = small("", CARTPOLE, cls=learner(update)).learn(10)
    monkeypatch.setitem(globals(), "STEP", 100.0)
    assert model.learn(10).state.total == 1010
    assert model.is_fused


def test_a_setting_of_any_type_takes_effect_when_it_is_assigned():
    def update(nets, batch, settings, state):
        state.total += sum(settings.parts)

    cls = learner(update, __annotations__={"parts": tuple[int, ...]}, parts=(1,))
    model = small("", CARTPOLE, cls=cls)
    model.learn(10, OnStep(lambda callback: setattr(model, "parts", (1, 100)) if callback.n_calls == 9 else None))
    assert model.state.total == 8 + 2 * 101


def test_a_rule_that_numba_cant_compile_runs_as_python_and_says_why():
    def update(nets, batch, settings, state):
        state.total += len(Path("a/b").parts)

    with pytest.warns(UserWarning, match=r"Mine.update runs as Python.*'Path'.*test_own_learner.py.*line \d+"):
        model = small("", CARTPOLE, cls=learner(update)).learn(10)
    assert (model.state.total, model.is_fused) == (20, False)


def test_a_rule_that_draws_from_numpy_follows_the_seed():
    def update(nets, batch, settings, state):
        state.total += np.random.random()  # noqa: NPY002

    with pytest.warns(UserWarning, match="nets.rng"):
        totals = [small("", cls=learner(update), seed=seed).learn(5).state.total for seed in (0, 0, 1)]
    assert totals[0] == totals[1] != totals[2]


def test_an_index_out_of_range_is_an_error():
    def update(nets, batch, settings, state):
        state.total += batch.reward[1]

    with pytest.raises(IndexError):
        small("", CARTPOLE, cls=learner(update)).learn(10)


def test_a_feed_follows_the_setting_of_its_name_and_takes_any_networks():
    class Twin(Agent):
        batch_size: Count = 3
        networks = {"actor": Actor(), "first": Q(), "second": Q(), "slow": Target("first"), "value": V()}
        feed = Replay(learning_starts=0, buffer_size=50)
        initial_state = {"rows": 0.0}

        @rule
        def update(nets, batch, settings, state):
            next_values = nets.slow.forward(batch.next_obs, nets.actor.forward(batch.next_obs))
            targets = bootstrap(batch.reward, next_values, batch.terminated, batch.discount)
            fit(nets.second, nets.second.forward(batch.obs, batch.action), targets, 1, False, None)
            nets.slow.polyak_update(nets.second, 0.5)
            state.rows = len(targets)

    model = small("", CARTPOLE, cls=Twin, batch_size=7)
    before = weights(model)
    assert (model.learn(20).state.rows, model.is_fused) == (7, True)
    assert not np.array_equal(weights(model), before)
    assert np.array_equal(weights(reloaded(model)), weights(model))


def test_an_ordinary_method_can_keep_and_log_anything():
    class Curious(Agent):
        networks = {"actor": Actor(), "critic": V()}
        feed = Trajectories(episodes_per_update=2)

        def update(self, nets, batch, settings):
            seen.append((self.num_timesteps, np.flatnonzero(batch.ends).tolist()))
            return {"surprise": float(td_errors(nets.critic, batch, settings.gamma)[1].mean())}

    seen = []
    model = small("", cls=Curious).learn(20)
    assert seen == [(10, [4, 9]), (20, [4, 9])]
    assert "surprise" in model._learner.logged


def test_a_subclasss_own_update_is_what_runs():
    class Frozen(CACLA):
        @rule
        def update(nets, batch, settings):
            pass

    model = small("CACLA", CARTPOLE, cls=Frozen)
    before = weights(model)
    assert np.array_equal(weights(model.learn(30)), before)


def test_a_search_of_ones_own_resumes(tmp_path):
    class Climb(Search):
        sigma: Positive = 0.1

        def start_state(self):
            super().start_state()
            self.told = []

        def ask(self):
            mean = self.policy.parameters_to_vector()
            return [self.rng.normal(mean, self.sigma) for _ in range(2)]

        def tell(self, candidates, returns):
            self.told.append(returns)

    small("", cls=Climb).learn(33).checkpoint(tmp_path / "run")
    resumed, unbroken = Climb.resume(tmp_path / "run", Limbed()).learn(167), small("", cls=Climb).learn(200)
    assert resumed.told == unbroken.told != []


def test_a_class_that_lacks_a_part_or_misuses_a_name_is_refused():
    with pytest.raises(TypeError, match="should define networks and feed and update"):
        small("", cls=type("Empty", (Agent,), {}))
    with pytest.raises(TypeError, match="can't be named 'logger'"):
        type("Clash", (NFAC,), {"__annotations__": {"logger": int}, "logger": 1})
    for name, search, message in [
        ("nfac", {}, "taken"),
        ("My Rule", {}, "small letters"),
        ("a", {"b": uniform(0, 1)}, "'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            register(name, search)(type("Other", (NFAC,), {}))


@pytest.mark.slow
def test_the_stock_zoo_finds_our_configurations_and_an_installed_learner(tmp_path):
    (tmp_path / "cacla_var.py").write_text(SOURCE, encoding="utf-8")
    (installed := tmp_path / "mine-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[devrl.learners]\nmine = cacla_var\n")
    program = "from devrl_sb3.cli.registry import register; register(); from rl_zoo3.train import train; train()"
    for algo, expected in [("nfac", "gamma"), ("cacla_var", "MlpPolicy")]:
        flags = ["--algo", algo, "--env", "DevRL/Acrobot-v0", "-n", "300", "--eval-freq", "-1"]
        subprocess.run([sys.executable, "-c", program, *flags], cwd=tmp_path, check=True, capture_output=True)
        assert expected in next(tmp_path.glob(f"logs/{algo}/*/*/config.yml")).read_text()
        assert len(list(tmp_path.glob(f"logs/{algo}/*/*.zip"))) == 1
