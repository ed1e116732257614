"""The studies that come with devrl."""

from pathlib import Path

import zoo_configs
from devrl_sb3.settings import unknown
from devrl_sb3.study.errors import StudyError

SHIPPED = Path(zoo_configs.__file__).parent / "studies"


def shipped() -> dict[str, Path]:
    """By name, with figure 5.10 after figure 5.8."""
    paths = sorted(
        SHIPPED.glob("*.yml"), key=lambda path: [part.zfill(4) for part in path.stem.replace("-", ".").split(".")]
    )
    return {path.stem: path for path in paths}


def find(file_or_name: str) -> Path:
    """A file of that name comes before a study of that name."""
    path, studies = Path(file_or_name), shipped()
    if path.exists() and not (path.is_dir() and file_or_name in studies):
        return path
    if file_or_name not in studies:
        raise StudyError(f"no such file, and {unknown('study', file_or_name, studies).partition(';')[0]}; see --list")
    return studies[file_or_name]
