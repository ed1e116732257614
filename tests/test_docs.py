"""The manual's examples run, its links lead somewhere, and its tables of arguments are true."""

import ast
import re
import shlex
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
import rl_zoo3
from stable_baselines3.common.base_class import BaseAlgorithm

import devrl_sb3
from devrl_sb3.cli import main
from devrl_sb3.config.registry import add_algorithms
from devrl_sb3.policies.thesis import MlpPolicy
from devrl_sb3.settings import constructor_parameters
from devrl_sb3.study.spec import catalogue
from devrl_sb3.study.spec.planning import load_plan
from devrl_sb3.training import registry
from tests.study.helpers import InProcess
from tests.toys import OURS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def text(page):
    return page.read_text(encoding="utf-8")


def fenced(page, language):
    return re.findall(rf"(?<!<!-- not run -->\n)```{language}\n(.*?)```", text(page), re.DOTALL)


def pages(selected):
    return pytest.mark.parametrize("page", selected, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(autouse=True)
def forgetting_registered_learners():
    add_algorithms()
    with patch.dict(registry.LEARNERS), patch.dict(rl_zoo3.ALGOS):
        yield


@pytest.mark.slow
@pages([page for page in PAGES if fenced(page, "python")])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    setup = BaseAlgorithm._setup_learn
    monkeypatch.setattr(BaseAlgorithm, "_setup_learn", lambda self, steps, *rest: setup(self, min(steps, 120), *rest))
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(fenced(page, "python")), str(page), "exec"), {"__name__": "example"})


@pytest.mark.slow
@pages([page for page in PAGES if any("runs:" in block for block in fenced(page, "yaml"))])
def test_the_study_examples_are_valid(page, tmp_path):
    for block in (block for block in fenced(page, "yaml") if "runs:" in block and "cacla_var" not in block):
        (tmp_path / "study.yml").write_text(block, encoding="utf-8")
        assert load_plan(tmp_path / "study.yml").runs


def commands(page):
    lines = "".join(fenced(page, "(?:sh|bash)")).replace("\\\n", "").splitlines()
    return [words[1:] for line in lines if (words := shlex.split(line, comments=True))[:1] == ["devrl"]]


def shortened(command):
    """The last of a repeated flag counts."""
    name, flags = command[0], set(command)
    if name == "study" and not flags & {"--list", "--check"}:
        path = catalogue.shipped().get(command[1], Path(command[1]))
        size = ["--episodes", "2"] if load_plan(path).unit == "episodes" else ["--steps", "250"]
        return [*command, "--seeds", "1", *size]
    more = {
        "demo": "--steps 300",
        "train": "-n 400 --eval-freq 200 --eval-episodes 1 --n-trials 2" + " --trial-id 0" * ("--trial-id" in flags),
        "enjoy": "" if "--video" in flags else "--no-render" + " -n 200" * ("--pretrained" not in flags),
        "record_video": "-n 2",
        "plot_train": "-w 1",
    }
    return command + more.get(name, "").split()


@pytest.mark.slow
@pages([page for page in PAGES if commands(page)])
def test_the_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.setattr("devrl_sb3.study.run.cluster.connect", InProcess().connect)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "benchmarks", "benchmarks", ignore=shutil.ignore_patterns("*.py", "__pycache__"))
    for block in fenced(page, "(?:yaml|python)"):
        if named := re.match(r"# (\S+\.(?:yml|py))\n", block):
            Path(named[1]).write_text(block, encoding="utf-8")
    for command in commands(page):
        assert main(shortened(command)) == 0, command


@pytest.mark.parametrize("path", sorted((ROOT / "benchmarks").rglob("*.yml")), ids=lambda path: path.stem)
def test_the_studies_behind_the_results_are_valid(path):
    assert load_plan(path).runs


@pages(PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", text(page)):
        path = page.parent / target if target else page
        headings = re.findall(r"^#+ (.*)", text(path), re.MULTILINE) if anchor and path.exists() else []
        anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
        if not path.exists() or (anchor and anchor not in anchors):
            broken.append((target, anchor))
    assert broken == []


def documented_defaults(page):
    rows = re.findall(r"^\| `(\w+)` \| `([^`]+)` \|.*\|.*\|$", text(ROOT / "docs" / "algorithms" / page), re.MULTILINE)
    return {name: ast.literal_eval(value) for name, value in rows if name[0].islower()}


@pytest.mark.parametrize("algo", [algo for algo, name in devrl_sb3.ALGORITHM_NAMES.items() if name in OURS])
def test_each_algorithms_page_has_its_own_arguments_and_their_defaults(algo):
    cls = getattr(devrl_sb3, devrl_sb3.ALGORITHM_NAMES[algo])
    # The searches' base class has no page, so theirs list what it changes.
    described = devrl_sb3.Agent if cls.__base__.__name__ == "Search" else cls.__base__
    inherited = {name: each.default for name, each in constructor_parameters(described).items()}
    own = {
        name: each.default
        for name, each in constructor_parameters(cls).items()
        if name in ("learning_rate", "critic_learning_rate", "sigma") or inherited.get(name, ...) != each.default
    }
    assert documented_defaults(f"{algo}.md") == own


def test_the_common_defaults_are_true():
    defaults = {
        name: each.default for cls in (MlpPolicy, devrl_sb3.Agent) for name, each in constructor_parameters(cls).items()
    }
    defaults |= devrl_sb3.Agent.policy_defaults | {"net_arch": [50, 25]}
    documented = documented_defaults("README.md")
    assert len(documented) == 20
    assert documented == {name: defaults[name] for name in documented}
