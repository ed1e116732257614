import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def test_importing_every_algorithm_loads_no_zoo_dask_matplotlib_or_environment():
    program = (
        "import sys, devrl_sb3; assert 'torch' not in sys.modules;"
        "import stable_baselines3; theirs = set(sys.modules); from devrl_sb3 import *;"
        "print({'rl_zoo3', 'dask', 'distributed', 'matplotlib', 'devrl_envs', 'mujoco'} & set(sys.modules) - theirs)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    declared = {canonicalize_name(Requirement(each).name) for each in project["project"]["dependencies"]}
    packages, imported = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"], set()
    for path in (path for package in packages for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                imported |= {name.partition(".")[0] for name in names}
    # wandb is for the Zoo's --track alone, which asks for it.
    libraries, distributions = imported - {*sys.stdlib_module_names, *packages, "wandb"}, packages_distributions()
    assert "mujoco" in libraries
    assert [name for name in libraries if not declared & set(map(canonicalize_name, distributions[name]))] == []
