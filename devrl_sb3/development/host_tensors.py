"""State in float64, which some devices don't have: Apple's MPS refuses to take it."""

from typing import Any, ClassVar

from torch import nn


class WithHostTensors(nn.Module):
    """The attributes named in ``host_tensors`` are in the ``state_dict``, but ``to`` neither moves nor casts them."""

    host_tensors: ClassVar[tuple[str, ...]]

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + name: getattr(self, name) for name in self.host_tensors})
        super()._save_to_state_dict(destination, prefix, keep_vars)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, metadata: Any, strict: bool, missing_keys: list[str], *rest: Any
    ) -> None:
        for name in self.host_tensors:
            if prefix + name in state_dict:
                getattr(self, name).copy_(state_dict.pop(prefix + name))
            else:
                missing_keys.append(prefix + name)
        super()._load_from_state_dict(state_dict, prefix, metadata, strict, missing_keys, *rest)
