"""A digest of the user's own code behind a run, so that seeds from two versions of it are never pooled."""

import ast
import hashlib
import importlib.util
import inspect
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym

from devrl_sb3.config.configuration import Configuration

#: Packages whose version a seed's record has instead.
_VERSIONED = ("devrl_common", "devrl_envs", "devrl_sb3", "gymnasium", "rl_zoo3", "sb3_contrib", "stable_baselines3")
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


def user_code(configuration: Configuration) -> dict[str, str]:
    """A digest for the algorithm and for the environment, where they are not a library's."""
    spec = gym.spec(configuration.env)
    roots: dict[str, list[Any]] = {
        "algorithm": [configuration.class_path],
        "environment": [spec.entry_point, *(wrapper.entry_point for wrapper in spec.additional_wrappers)],
    }
    digests = {}
    for part, entry_points in roots.items():
        found: dict[tuple[str, str], str] = {}
        for root in (pkgutil.resolve_name(each) if isinstance(each, str) else each for each in entry_points):
            root = getattr(root, "func", root)  # Of a partial.
            package = root.__module__.partition(".")[0]
            _follow(root, package, found)
        if found:
            digests[part] = _digest("\n".join(sorted(found.values())))
    if not str(spec.entry_point).startswith(_VERSIONED) or spec.kwargs:
        # An object has no text that is the same in every process.
        plain = sorted((key, repr(value)) for key, value in spec.kwargs.items() if " at 0x" not in repr(value))
        digests["registered arguments"] = _digest(repr((plain, spec.max_episode_steps)))
    return digests


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _follow(value: Any, package: str, found: dict[tuple[str, str], str]) -> None:
    """Gather the source of a module, class or function, and of all that it names in the user's modules."""
    if isinstance(value, ModuleType):
        if _is_users(value, package):
            for name in _statements(value):
                _follow_name(value, name, package, found)
    elif inspect.isclass(value) or inspect.isfunction(value := getattr(value, "py_func", value)):
        module = sys.modules.get(value.__module__)
        if module is not None and _is_users(module, package):
            name = value.__qualname__.partition(".")[0]
            # A lambda has no name to look up, so all of its module counts.
            _follow_name(module, name, package, found) if name in _statements(module) else _follow(
                module, package, found
            )


def _follow_name(module: ModuleType, name: str, package: str, found: dict[tuple[str, str], str]) -> None:
    statements = _statements(module).get(name) or _statements(module).get("*", [])
    if (module.__name__, name) in found or not statements or name not in vars(module):
        return
    is_import = all(isinstance(each, ast.Import | ast.ImportFrom) for each in statements)
    found[module.__name__, name] = name if is_import else "\n".join(map(ast.unparse, statements))
    _follow(vars(module)[name], package, found)
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Name):
            _follow_name(module, node.id, package, found)
        elif isinstance(node, ast.ImportFrom):  # A constant does not know which module it is from.
            source = sys.modules.get(
                importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            )
            for alias in node.names if source is not None and _is_users(source, package) else ():
                if not is_import or (alias.asname or alias.name) in (name, "*"):
                    _follow_name(source, name if alias.name == "*" else alias.name, package, found)  # type: ignore[arg-type]


def _is_users(module: ModuleType, package: str) -> bool:
    """Its own package, and whatever else is not installed."""
    top, file = module.__name__.partition(".")[0], getattr(module, "__file__", None)
    if top in _VERSIONED or not (file and file.endswith(".py")):
        return False
    return top == package or not any(Path(file).is_relative_to(folder) for folder in _INSTALLED)


@cache  # A module that is edited goes on running its old code, so its file is read once.
def _statements(module: ModuleType) -> dict[str, list[ast.stmt]]:
    """The statements at the top of a module that give each name its value, without their docstrings."""
    tree = ast.parse(Path(module.__file__ or "").read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
    statements: dict[str, list[ast.stmt]] = {}
    for statement in tree.body:
        for name in set(_names_set_by(statement)):
            statements.setdefault(name, []).append(statement)
    return statements


def _names_set_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.ClassDef | ast.FunctionDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name.partition(".")[0]
    elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
        while isinstance(node, ast.Attribute | ast.Subscript):  # `RATES["actor"] = 1` changes `RATES`.
            node = node.value
        yield getattr(node, "id", "")
    else:
        for child in ast.iter_child_nodes(node):
            yield from _names_set_by(child)
