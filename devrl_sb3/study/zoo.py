"""A run's Zoo configuration as plain data. The Zoo evaluates some of its strings; here they are only parsed."""

import ast
from typing import Any

from devrl_sb3.cli.registry import zoo_settings
from devrl_sb3.study.errors import StudyError

#: The keys whose text the Zoo evaluates.
EVALUATED = ("policy_kwargs", "replay_buffer_kwargs", "normalize")
#: A study sets its own length, and keeps its own records.
_DROPPED = ("n_timesteps", "monitor_kwargs")
_WAY_OUT = "write `base: none` to start from the class's defaults"


def plain_settings(algo: str, env_id: str) -> dict[str, Any]:
    try:
        settings = zoo_settings(algo, env_id)
    except LookupError:
        raise StudyError(f"RL Zoo has no configuration of {algo} for {env_id}; {_WAY_OUT}", "algo") from None
    for key in EVALUATED:
        if isinstance(settings.get(key), str):
            try:
                settings[key] = _data(ast.parse(settings[key].strip(), mode="eval").body)
            except (SyntaxError, ValueError):
                raise StudyError(f"the Zoo's {key} for {algo} on {env_id} is code; {_WAY_OUT}", "algo") from None
    return {key: value for key, value in settings.items() if key not in _DROPPED}


def _data(node: ast.expr) -> Any:
    """Literals, ``dict(key=value)``, and a class such as ``nn.ReLU`` as its name."""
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
