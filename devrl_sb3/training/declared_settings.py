"""A learner's settings are the annotated attributes of its class. They become its constructor's arguments."""

import inspect
from dataclasses import field
from typing import Any, ClassVar, dataclass_transform, get_origin

from devrl_sb3.overrides import is_overridden
from devrl_sb3.settings import copy_containers, unknown

#: These may be given by position, in this order, as in SB3.
_POSITIONAL = ("policy", "env", "learning_rate", "critic_learning_rate")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
class WithSettings:
    """Editors read the settings as they do a dataclass's fields, and ``help`` shows them in the signature."""

    #: The annotation of each, by name.
    settings: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        declared = {
            name: annotation
            for name, annotation in inspect.get_annotations(cls, eval_str=True).items()
            if get_origin(annotation) is not ClassVar and name in vars(cls) and not name.startswith("_")
        }
        inherited = {
            name: kind for base in reversed(cls.__bases__) for name, kind in getattr(base, "settings", {}).items()
        }
        for name in declared.keys() - inherited.keys():
            if any(name in getattr(base, "reserved_names", ()) or hasattr(base, name) for base in cls.__bases__):
                raise TypeError(f"{cls.__name__}: a setting can't be named {name!r}, which a model has for another use")
        cls.settings = declared | inherited | declared
        if "__init__" not in vars(cls):
            cls.__init__ = _constructor(cls)  # type: ignore[method-assign]

    def _take_settings(self, by_position: tuple[Any, ...], by_name: dict[str, Any]) -> None:
        positional = [name for name in _POSITIONAL if name in self.settings]
        if len(by_position) > len(positional) or by_name.keys() & positional[: len(by_position)]:
            raise TypeError(
                f"{type(self).__name__} takes only {', '.join(['policy', 'env', *positional])} by position, once"
            )
        for name in by_name.keys() - self.settings.keys():
            raise TypeError(f"{type(self).__name__}: {unknown('argument', name, self.settings)}")
        given = dict(zip(positional, by_position, strict=False)) | by_name
        vars(self).update({name: copy_containers(given.get(name, getattr(self, name))) for name in self.settings})


def _constructor(cls: type[WithSettings]) -> Any:
    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super(cls, self).__init__(*args, **kwargs)

    parameter = inspect.Parameter
    parameters = [parameter(name, parameter.POSITIONAL_OR_KEYWORD) for name in ("self", "policy", "env")]
    for name in sorted(
        cls.settings, key=lambda name: _POSITIONAL.index(name) if name in _POSITIONAL else len(_POSITIONAL)
    ):
        kind = parameter.POSITIONAL_OR_KEYWORD if name in _POSITIONAL else parameter.KEYWORD_ONLY
        parameters.append(parameter(name, kind, default=getattr(cls, name), annotation=cls.settings[name]))
    if any(
        is_overridden(parent, ["__init__"])
        for parent in cls.__mro__[1:]
        if hasattr(vars(parent).get("__init__"), "__code__")
    ):
        parameters.append(parameter("kwargs", parameter.VAR_KEYWORD))  # A user's own constructor may take more.
    vars(__init__)["__signature__"] = inspect.Signature(parameters)
    return __init__
