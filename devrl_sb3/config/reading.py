"""Reads YAML as plain data, refuses what it would misread, and remembers the line of every value."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from devrl_sb3.config.errors import ConfigError, Place

MAX_BYTES = 1_000_000
# A few aliases can stand for more values than fit in memory, or for themselves.
MAX_VALUES = 200_000
MAX_DEPTH = 30

_TAG = "tag:yaml.org,2002:"
_PLAIN_TAGS = {_TAG + name for name in ("map", "seq", "str", "int", "float", "bool", "null")}
# What is left of 4,000 in a list or of 010, and 10.000 as half the world writes ten thousand.
_AMBIGUOUS = re.compile(r"[-+]?(0\d+|[1-9]\d{0,2}\.000)")
# These may have all of their lines commented out. After any other key, nothing is a slip.
_MAY_BE_EMPTY = ("anchors", "description", "env_kwargs", "policy_kwargs", "title")
# Pasted from a page or a document. YAML would take it for part of a word.
_STRAY_SPACE = re.compile(r"(^ *-?|: *)[\u00a0\u202f]", re.MULTILINE)


class _Loader(yaml.SafeLoader):
    """Numbers as in Python: YAML 1.1 reads ``1e-3`` as text, ``1:30`` as 90 and ``2018-01-15`` as a date."""


_Loader.yaml_implicit_resolvers = {
    first: [(tag, form) for tag, form in resolvers if tag.removeprefix(_TAG) in ("bool", "null", "merge")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver(_TAG + "int", re.compile(r"[-+]?\d[\d_]{0,30}$", re.ASCII), list("-+0123456789"))
_Loader.add_implicit_resolver(
    _TAG + "float",
    re.compile(r"[-+]?((\d[\d_]*(\.[\d_]*)?|\.\d[\d_]*)([eE][-+]?\d+)?|\.(inf|Inf|INF))$", re.ASCII),
    list("-+.0123456789"),
)


@dataclass(frozen=True)
class Document:
    """The data of a file and, if that is YAML, the tree that it came from."""

    path: Path | str
    data: Any
    root: yaml.Node | None = None
    #: The keys at the top that hold something which an alias uses elsewhere.
    aliased: frozenset[str] = frozenset()

    def locate(self, place: Place) -> str:
        """``file:line: a.b.c``, with the line of the deepest part of ``place`` that the file spells out."""
        dotted = f": {'.'.join(map(str, place))}" if place else ""
        if self.root is None:
            return f"{self.path}{dotted}"
        node, line = self.root, self.root.start_mark.line
        for part in place:
            if isinstance(node, yaml.MappingNode) and (pairs := [pair for pair in node.value if pair[0].value == part]):
                key, node = pairs[-1]  # Merged keys come first, and the mapping's own override them.
                line = key.start_mark.line
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
            else:
                break
        return f"{self.path}:{line + 1}{dotted}"


def read(path: Path) -> Document:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise ConfigError(f"{path}: a file of settings holds at most {MAX_BYTES:,} bytes")
    return _load(content, path)


def read_value(text: str) -> Any:
    """A value on the command line."""
    return _load(text.encode(), repr(text)).data


def ambiguity(number: str) -> str | None:
    """Why a number, as it was typed, can't be trusted."""
    if _AMBIGUOUS.fullmatch(number.replace("_", "")):
        return f"the number {number} is ambiguous; write a thousand as 1000 or 1_000, one as 1"
    return None


def _load(content: bytes, source: Path | str) -> Document:
    try:
        loader = _Loader(content)  # Given bytes, PyYAML honours a byte-order mark.
        if stray := _STRAY_SPACE.search(loader.buffer):
            line_number = loader.buffer.count("\n", 0, stray.start()) + 1
            raise ConfigError(f"{source}:{line_number}: has a no-break space where YAML needs a plain one")
        if (root := loader.get_single_node()) is None:
            return Document(source, None)
        aliased = _inspect(root)
        return Document(source, loader.construct_document(root), root, aliased)
    except yaml.reader.ReaderError as error:
        raise ConfigError(f"{source}: is not UTF-8 text at position {error.position}; save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        line = f":{error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, (error.context, error.problem)))
        hint = " (indent with spaces, not tabs)" if "'\\t'" in problem else ""
        raise ConfigError(f"{source}{line}: {problem}{hint}") from None
    except (ValueError, KeyError, RecursionError) as error:  # A tag that its value belies, or endless brackets.
        raise ConfigError(f"{source}: is not plain YAML: {error}") from None


def _inspect(root: yaml.Node) -> frozenset[str]:
    """Refuse what PyYAML would misread or drop in silence. Returns the top keys that hold an alias's value."""
    waiting = [(root, 0, "")]
    for count, (node, depth, top) in enumerate(waiting):
        if max(count, len(waiting)) > MAX_VALUES or depth > MAX_DEPTH:
            raise _fault(node, f"with its aliases, the file is over {MAX_VALUES:,} values or {MAX_DEPTH} levels")
        if node.tag not in _PLAIN_TAGS:
            raise _fault(node, f"the tag {node.tag} is not plain data")
        if isinstance(node, yaml.MappingNode):
            # Near the top a key is a name, whatever it looks like. Further in, a number may be an environment's own.
            _inspect_keys(node, are_names=depth < 2)
            waiting += [(value, depth + 1, top if depth else key.value) for key, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            waiting += [(value, depth + 1, top) for value in node.value]
        elif node.tag != _TAG + "str" and (problem := ambiguity(node.value)):
            raise _fault(node, problem)
    uses = Counter(id(node) for node, _, _ in waiting)
    # An alias comes after its anchor, so the anchor is under the first key that leads to the node.
    order = (
        {key.value: index for index, (key, _) in enumerate(root.value)} if isinstance(root, yaml.MappingNode) else {}
    )
    shared = sorted((each for each in waiting if uses[id(each[0])] > 1), key=lambda each: -order.get(each[2], 0))
    return frozenset({id(node): top for node, _, top in shared}.values())


def _inspect_keys(mapping: yaml.MappingNode, are_names: bool) -> None:
    lines: dict[str, int] = {}
    for key, value in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(key, "a key should be text; put it in quotes")
        if key.tag == _TAG + "merge":
            continue
        if value.tag == _TAG + "null" and value.value == "" and key.value not in _MAY_BE_EMPTY:
            if re.fullmatch(r"\d+", key.value):
                raise _fault(key, f"a comma cuts a number before {key.value}; write 1000 or 1_000, and 0.5")
            demand = "should be followed by indented lines, or by a colon, a space and a value (null for none)"
            raise _fault(key, f"{key.value!r} has no value: it {demand}")
        if are_names or key.tag not in (_TAG + "int", _TAG + "float"):
            key.tag, key.value = _TAG + "str", unicodedata.normalize("NFC", key.value)
        if key.value in lines:
            raise _fault(key, f"{key.value!r} is repeated; it is already on line {lines[key.value]}")
        lines[key.value] = key.start_mark.line + 1


def _fault(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
