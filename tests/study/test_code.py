"""Seeds from two versions of a user's own code are never pooled."""

import importlib
import json
import sys

import gymnasium as gym
import pytest
import rl_zoo3

from devrl_sb3.study.errors import StudyError
from devrl_sb3.study.report.writing import write_report
from devrl_sb3.study.run.job import run_job
from tests.study.helpers import CACLA, plan_of, trained

FILES = {
    "my_rule": """
import gymnasium as gym, rl_zoo3
import my_maths
from devrl_sb3 import CACLA
from my_constants import GAIN, UNUSED
from tests.study.toy import Toy

OFFSET = 1

def helper(x):
    return x + OFFSET

class Base(CACLA):
    depth = 1

class Mine(Base):
    '''A rule.'''

    def bonus(self):
        return helper(my_maths.square(GAIN)) * 2  # Twice.

class Other(CACLA):
    width = 1

class World(Toy):
    gravity = 1

rl_zoo3.ALGOS["mine"] = Mine
gym.registry.pop("World-v0", None)
gym.register("World-v0", World, max_episode_steps=9, kwargs={"victim": 1})
""",
    "my_maths": "def square(x):\n    return x * x\n",
    "my_constants": "GAIN = 3\nUNUSED = 4\n",
}


@pytest.fixture
def plan_with(tmp_path, monkeypatch):
    """The plan that a new process would make after an edit."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in FILES:
            sys.modules.pop(name, None)

    def plan(old="", new="", **keys):
        assert old in "".join(FILES.values())
        forget()
        for name, text in FILES.items():
            (tmp_path / f"{name}.py").write_text(text.replace(old, new))
        importlib.invalidate_caches()
        return plan_of(tmp_path, {"A": CACLA | {"algo": "mine"}}, {"packages": ["my_rule"]}, env="World-v0", **keys)

    yield plan
    forget()
    del rl_zoo3.ALGOS["mine"], gym.registry["World-v0"]


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ("* 2", "* 3", "algorithm"),
        ("x + OFFSET", "x - OFFSET", "algorithm"),
        ("OFFSET = 1", "OFFSET = 2", "algorithm"),
        ("depth = 1", "depth = 2", "algorithm"),
        ("x * x", "x ** 3", "algorithm"),
        ("GAIN = 3", "GAIN = 5", "algorithm"),
        ("gravity = 1", "gravity = 2", "environment"),
        ('"victim": 1', '"victim": 2', "registered arguments"),
        ("max_episode_steps=9", "max_episode_steps=4", "registered arguments"),
    ],
)
def test_an_edit_that_a_run_depends_on_is_refused(tmp_path, plan_with, old, new, part):
    trained(plan_with(seeds=1), tmp_path / "out")
    with pytest.raises(StudyError, match=f"another version of your {part};"):
        trained(plan_with(old, new), tmp_path / "out")


@pytest.mark.parametrize(
    ("old", "new"),
    [("# Twice.", "# Doubled.\n"), ("A rule.", "My rule."), ("width = 1", "width = 2"), ("UNUSED = 4", "UNUSED = 5")],
)
def test_comments_and_other_classes_may_change(tmp_path, plan_with, old, new):
    trained(plan_with(seeds=1), tmp_path / "out")
    folder, jobs = trained(plan_with(old, new), tmp_path / "out")
    assert (jobs, write_report(folder).cautions) == ([("A", 1)], [])


def test_a_worker_with_another_version_refuses(plan_with):
    recipe = plan_with().runs[0].recipe
    plan_with("* 2", "* 3")
    assert "another version of your code" in run_job(recipe, seed=0).record.error


def test_seeds_from_before_code_was_recorded_are_pooled_with_a_word(tmp_path, plan_with):
    folder, _ = trained(plan_with(seeds=1), tmp_path / "out")
    for path in folder.path.glob("runs/*/*.json"):
        stored = json.loads(path.read_text())
        stored.pop("code", None)
        stored.get("versions", {}).pop("your algorithm", None)
        path.write_text(json.dumps(stored))
    trained(plan_with(), folder.path)
    assert "same version of your algorithm" in write_report(folder).cautions[0]
