"""The thesis's studies."""

import re
from collections import Counter
from pathlib import Path

import pytest

from devrl_sb3.cli import study as command
from devrl_sb3.config.reading import read
from devrl_sb3.study import Study
from devrl_sb3.study.spec import catalogue
from devrl_sb3.study.spec.grid import Grid
from devrl_sb3.study.spec.planning import MAX_JOBS, Overrides, load_plan
from devrl_sb3.study.spec.schema import parse, seed_limits
from tests.study.helpers import InProcess

STUDIES = {name: path for name, path in catalogue.shipped().items() if name.startswith(("figure-", "grid-"))}
#: What bears on no thesis result: no development, how a result is computed or logged, and images.
HARMLESS = {"development", "backend", "stats_window_size", "policy_kwargs"}
#: With one critic, no noise on its target, and a fixed scale of rewards.
HARMLESS |= {"typical_return", "pessimism", "target_noise_clip"}
HARMLESS_IN_POLICY = {"features_extractor_class", "features_extractor_kwargs", "normalize_images"}
#: The searches have no gradient, and refuse these.
FOR_GRADIENTS = {"optimizer_class", "optimizer_kwargs", "normalize_actor_input", "normalize_critic_input"}
FOR_GRADIENTS |= {"adam_beta1", "adam_beta2", "input_decay", "input_clip", "n_critics", "layer_norm"}


def test_every_experiment_is_listed_and_documented(capsys):
    assert command.study(["--list"]) == 0
    listed = capsys.readouterr().out
    for figure in "4.2 4.3 4.5 4.6 4.8 5.3 5.4 5.5 5.6 5.7 5.8 5.9 5.10 6.4 6.7 6.8 6.9 6.10".split():  # noqa: SIM905
        assert re.search(rf" {figure}[: ]", listed)
    manual = (Path(__file__).parents[2] / "docs" / "thesis.md").read_text(encoding="utf-8")
    assert [name for name in STUDIES if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("name", STUDIES)
def test_no_learning_setting_is_left_to_a_default(name):
    study = parse(read(STUDIES[name]).data)
    _, most_seeds = seed_limits(study.seeds)
    assert {study.base_of(run) for run in study.runs.values()} == {"none"}
    assert sum(Grid(run.settings, run.grid).count() + 1 for run in study.runs.values()) * most_seeds <= MAX_JOBS
    for run in load_plan(STUDIES[name], Overrides(episodes=1)).runs:
        unused = FOR_GRADIENTS if run.recipe.algo in ("cmaes", "random_search") else set()
        assert run.recipe.defaults.keys() <= HARMLESS
        assert run.recipe.defaults["policy_kwargs"].keys() <= HARMLESS_IN_POLICY | unused


@pytest.mark.parametrize("name", STUDIES)
def test_adams_gradients_are_clipped_as_in_the_authors_program(name):
    for run in load_plan(STUDIES[name], Overrides(episodes=1)).runs:
        if "max_grad_norm" in (settings := run.recipe.settings):
            assert settings["max_grad_norm"] == (10 if settings["policy_kwargs"]["optimizer_class"] == "adam" else None)


@pytest.mark.parametrize("name", [name for name in STUDIES if name.startswith("figure")])
def test_a_figure_states_claims_that_its_seeds_could_settle(name):
    study = Study.load(name)
    (plan,) = study.plans
    assert plan.claims
    assert not study.cautions()
    assert "discounted" in plan.measure or "length" in plan.measure
    assert all(run.recipe.settings["gamma"] < 1 for run in plan.runs)


def test_figures_can_share_the_runs_that_they_have_in_common():
    uses = Counter(
        run.recipe.lineage for name in ("4.2", "4.6", "4.8", "6.8") for run in load_plan(STUDIES[f"figure-{name}"]).runs
    )
    assert [count for _, count in uses.most_common(4)] == [3, 2, 2, 1]  # NFAC(λ), CACLA and CMA-ES.


def test_figure_6_8_is_annex_a5():
    plan = load_plan(STUDIES["figure-6.8"])
    annex = {
        "learning_rate": 1e-3,
        "critic_learning_rate": 1e-3,
        "gae_lambda": 0.6,
        "critic_iterations": 15,
        "sigma": 0.1,
    }
    for run in plan.runs:
        assert (annex | {"episodes": 30_000}).items() <= run.recipe.identity.items()
        assert run.recipe.settings["policy_kwargs"]["optimizer_kwargs"] == {"betas": [0, 0.999], "eps": 1e-8}
    assert [run.recipe.settings["development"][0]["control"] for run in plan.runs[1:]] == [4000, 10_000]


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_each_runs_at_a_tiny_size(name, tmp_path, monkeypatch):
    monkeypatch.setattr("devrl_sb3.study.run.cluster.connect", InProcess().connect)
    assert command.study([name, "--seeds", "1", "--episodes", "2", "--out", str(tmp_path)]) == 0
    assert "data:image/svg" in (tmp_path / "report.html").read_text()
