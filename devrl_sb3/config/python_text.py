"""Settings that the Zoo's format writes as Python, such as ``"dict(net_arch=[64], activation_fn=nn.ReLU)"``."""

import ast
from typing import Any

from rl_zoo3 import exp_manager
from rl_zoo3.utils import get_class_by_name

from devrl_sb3.config.errors import ConfigError, one_line
from devrl_sb3.config.reading import ambiguity, read_value

#: The keys whose text is Python, with a mapping to show in its place.
PYTHON_KEYS = {
    "policy_kwargs": "{net_arch: [64, 64], activation_fn: relu}",
    "replay_buffer_kwargs": "{n_sampled_goal: 4}",
    "monitor_kwargs": "{info_keywords: [is_success]}",
    "normalize": "{norm_reward: false}",
}


def evaluated(settings: dict[str, Any]) -> dict[str, Any]:
    """Run the Python in trusted settings, and import the classes that they name, as the Zoo does."""
    converted = dict(settings)
    for key, text in settings.items():
        try:
            if isinstance(text, str) and key in (*PYTHON_KEYS, "replay_buffer_class"):
                converted[key] = python_or_yaml(text)
            elif isinstance(text, str) and key == "policy" and "." in text:
                converted[key] = get_class_by_name(text)
        except Exception as error:
            reason = str(error) if isinstance(error, ConfigError) else one_line(error)
            raise ConfigError(f"{text!r} can't be evaluated: {reason}", key) from None
    return converted


def python_or_yaml(text: str) -> Any:
    """The value of a Python expression, with the Zoo's names in scope, or else that of YAML."""
    text = text.strip()
    try:
        tree = ast.parse(text, mode="eval")
    except SyntaxError:
        return read_value(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and (fault := ambiguity(ast.get_source_segment(text, node) or "")):
            raise ConfigError(fault)
    try:
        return eval(compile(tree, "a setting", "eval"), dict(vars(exp_manager)))
    except NameError:
        if any(isinstance(node, ast.Call) for node in ast.walk(tree)):  # It is Python, with a misspelt name.
            raise
        return read_value(text)


def parsed(text: str) -> Any:
    """Plain data, without running anything: literals, ``dict(key=value)``, and a class such as ``nn.ReLU`` by name."""
    return _data(ast.parse(text.strip(), mode="eval").body)


def _data(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name(id="dict"), args=[], keywords=keywords):
            return {keyword.arg: _data(keyword.value) for keyword in keywords}
        case ast.Dict(keys=keys, values=values):
            return {key and _data(key): _data(value) for key, value in zip(keys, values, strict=True)}
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_data(item) for item in items]
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name
    return ast.literal_eval(node)
