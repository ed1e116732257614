"""Imports run one way, and our own learners use nothing that a user's can't."""

import ast
from pathlib import Path

import pytest

import devrl_sb3

ROOT = Path(__file__).parents[1]
LEARNERS = {path.stem for path in ROOT.glob("devrl_sb3/algorithms/[a-z]*.py")}
#: Each may import from those after it.
LAYERS = ["cli", "zoo", "study", "config", "algorithms", "training", "policies", "networks", "development", "maths"]


def imports(path):
    """The full name of everything that a file imports, in functions too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def offending(folder, prefixes):
    paths = list((ROOT / folder).rglob("*.py"))
    assert paths
    return [(path.name, name) for path in paths for name in imports(path) if f"{name}.".startswith(tuple(prefixes))]


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_no_package_imports_one_above_it(layer):
    assert offending(f"devrl_sb3/{layer}", [f"devrl_sb3.{each}." for each in LAYERS[: LAYERS.index(layer)]]) == []


@pytest.mark.parametrize("package", ["devrl_envs", "devrl_common"])
def test_the_bodies_need_no_learner(package):
    assert offending(package, ["devrl_sb3.", "torch.", "stable_baselines3."]) == []


@pytest.mark.parametrize("name", sorted(LEARNERS - {"developing"}))
def test_a_learner_of_ours_uses_public_names_alone(name):
    path = ROOT / "devrl_sb3" / "algorithms" / f"{name}.py"
    ours = [each.split(".")[1:] for each in imports(path) if each.startswith("devrl_")]
    assert [each for each in ours if each[0] != "toolkit" and each[0] not in devrl_sb3.__all__] == []
    used = {node.attr for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Attribute)}
    private = {each for each in (*dir(devrl_sb3.Search), *dir(devrl_sb3.Agent)) if each.startswith("_")}
    assert used & private <= {"_setup_model"}  # As every subclass of SB3's does.
