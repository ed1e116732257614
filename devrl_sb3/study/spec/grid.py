"""Grid search: from a run's ``grid`` to the settings of its cells."""

import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from devrl_sb3.development.entries import PointsOutOfOrder, parse_entries
from devrl_sb3.study.errors import StudyError

#: More schedules than this for one limb are counted without looking at each.
_MAX_SCHEDULES = 50_000

Cell = dict[str, int]


class Grid:
    """``axes`` maps dotted paths, such as ``development.ankles.control``, to the values to try."""

    def __init__(self, settings: dict[str, Any], axes: dict[str, list[Any]]) -> None:
        self.settings, self.axes = settings, axes
        self.labels = {path: [_text(value) for value in values] for path, values in axes.items()}
        for path, labels in self.labels.items():
            if len(set(labels)) < len(labels):
                raise StudyError("a value is repeated", "grid", path)
            if wider := next((other for other in axes if path.startswith(other + ".")), None):
                raise StudyError(f"is part of {wider}, which is on the grid too", "grid", path)

    @property
    def size(self) -> int:
        """The number of cells, with those that are left out."""
        return math.prod(map(len, self.axes.values()))

    def count(self) -> int:
        """The number of cells that will run, without going through them all."""
        return math.prod(
            size
            if (size := math.prod(len(self.axes[path]) for path in paths)) > _MAX_SCHEDULES
            else len(self._kept(paths))
            for paths in self._groups()
        )

    def cells(self) -> Iterator[Cell]:
        """The index along each axis of every cell whose points are in order."""
        for parts in itertools.product(*map(self._kept, self._groups())):
            cell = {path: index for part in parts for path, index in part.items()}
            yield {path: cell[path] for path in self.axes}

    def settings_of(self, cell: Cell) -> dict[str, Any]:
        settings = deepcopy(self.settings)
        for path, index in cell.items():
            *parents, key = path.split(".")
            holder = _descend(settings, parents, path)
            holder[_index(holder, key, path) if isinstance(holder, list) else key] = deepcopy(self.axes[path][index])
        return settings

    def label(self, cell: Cell) -> str:
        return ", ".join(f"{short(path)}={self.labels[path][index]}" for path, index in cell.items())

    def _groups(self) -> list[list[str]]:
        """A limb's points depend on each other. Every other axis stands alone."""
        groups = defaultdict(list)
        for path in self.axes:
            groups[path.rpartition(".")[0] if _is_point(path) else path].append(path)
        return list(groups.values())

    def _kept(self, paths: list[str]) -> list[Cell]:
        indices = itertools.product(*(range(len(self.axes[path])) for path in paths))
        cells = (dict(zip(paths, index, strict=True)) for index in indices)
        if _is_point(paths[0]):
            limb = paths[0].split(".")[:-1]
            return [cell for cell in cells if _in_order([_descend(self.settings_of(cell), limb, paths[0])])]
        if paths == ["development"]:
            return [cell for cell in cells if _in_order(self.settings_of(cell)["development"])]
        return list(cells)


def short(path: str) -> str:
    return path.removeprefix("development.").removeprefix("policy_kwargs.")


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) and value.isprintable() else json.dumps(value, ensure_ascii=False)


def _is_point(path: str) -> bool:
    parts = path.split(".")
    return len(parts) == 3 and parts[0] == "development" and parts[2] in ("perceive", "control", "grown", "relock")


def _in_order(development: Any) -> bool:
    try:
        parse_entries(development)
    except ValueError as error:
        # Any other fault is told, with its place, when the cell is resolved.
        return not isinstance(error, PointsOutOfOrder)
    return True


def _descend(holder: Any, parts: list[str], path: str) -> Any:
    """The mapping or list at ``parts``, made if it is not there. A development entry goes by its name or its index."""
    for depth, part in enumerate(parts):
        if isinstance(holder, dict):
            if holder.get(part) is None or (part == "normalize" and holder[part] is True):
                holder[part] = [] if (depth, part) == (0, "development") else {}
            holder = holder[part]
        elif (depth, parts[0]) == (1, "development") and not part.isdecimal():
            named = [
                entry for entry in holder if isinstance(entry, dict) and part in (entry.get("name"), entry.get("limb"))
            ]
            if not named:
                holder.append({"limb": part})
            holder = named[0] if named else holder[-1]
        else:
            holder = holder[_index(holder, part, path)]
        if not isinstance(holder, dict | list):
            raise StudyError(f"{part} is {holder!r}, which has no parts", "grid", path)
    return holder


def _index(items: list[Any], part: str, path: str) -> int:
    if not part.isdecimal() or int(part) >= len(items):
        example = "; name a limb and a key, as in development.ankles.control" if path.startswith("development") else ""
        raise StudyError(f"{part!r} is not an index of a list of {len(items)}{example}", "grid", path)
    return int(part)
