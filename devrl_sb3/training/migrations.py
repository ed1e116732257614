"""Brings the attributes of a stored model up to the present format."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile, ZipFile

import numpy as np

if TYPE_CHECKING:  # A study's report reads `ONCE_FIXED`, and should not wait for torch.
    from stable_baselines3.common.base_class import BaseAlgorithm

#: Of saved models. A release that changes what they hold raises it, and migrates the earlier ones here.
FORMAT_VERSION = 2
#: A stored model or run that lacks one of these settings was trained with this value, whatever the default is now.
ONCE_FIXED: dict[str, Any] = {
    "error_clip": None,
    "max_grad_norm": None,
    "typical_return": 1.0,
    "noise_correlation": 0.0,
    "hold_other_states": True,
    "gamma": 1.0,  # Of the searches.
    # Of ThesisDDPG.
    "n_steps": 1,
    "train_freq": 1,
    "random_warmup": False,
    "saturation_penalty": 0.0,
    "policy_delay": 1,
    "target_policy_noise": 0.0,
    "target_noise_clip": 0.5,
    "pessimism": 1.0,
    # Of the policy.
    "layer_norm": False,
    "n_critics": 1,
    "adam_beta2": 0.999,
}


def stored_attributes(path: Any) -> dict[str, Any]:
    """The attributes in a model's file, without running any of its pickles. Those that are plain data have a value."""
    return json.loads(stored_text(path, "data"))


def stored_text(path: Any, member: str) -> str:
    from stable_baselines3.common.save_util import open_path

    file = open_path(path, "r", suffix="zip")
    try:
        with ZipFile(file) as archive:
            return archive.read(member).decode()
    except (BadZipFile, KeyError) as error:
        raise ValueError(f"{path} is damaged, or is not a saved model: {error}") from None
    finally:
        if isinstance(path, str | Path):
            file.close()


def missing_settings(stored: dict[str, Any], settings: Collection[str]) -> dict[str, Any]:
    """Those of a class's ``settings`` that a stored model lacks, with the values that it was trained with."""
    if stored.get("format_version", 1) > FORMAT_VERSION:
        raise ValueError(f"this model has format {stored['format_version']}, from a later devrl: upgrade to open it")
    return {name: value for name, value in ONCE_FIXED.items() if name in settings and name not in stored}


def migrate(model: BaseAlgorithm) -> None:
    """Of a model that has just been loaded, weights included."""
    attributes = vars(model)
    if attributes["format_version"] < 2:
        if "penalty" in attributes:
            attributes["_state"]["penalty"] = attributes.pop("penalty")
        attributes.pop("_scored_body", None)
        attributes.pop("_scored_episode", None)
        # Late in a search, format 1 has CMA-ES's mean in other coordinates than the weights', and far larger.
        if (mean := attributes.get("search_mean")) is not None:
            largest = max(np.abs(model.policy.parameters_to_vector()).max(), attributes["sigma"])
            if np.abs(mean).max() > 100 * largest:
                attributes.update(search_mean=None, search_sigma=None)
    attributes["format_version"] = FORMAT_VERSION
