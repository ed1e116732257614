"""Updates that are written once, and compiled whole wherever their networks are compiled."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numba.extending import register_jitable

from devrl_common.kernel_cache import JIT_IS_DISABLED
from devrl_sb3.jit import jit
from devrl_sb3.maths.actions import inverted
from devrl_sb3.networks.network import Network

Result = TypeVar("Result")


class Rule(Generic[Result]):
    """Decorates an update on a few samples, where the calls from Python would cost more than the arithmetic.

    Its networks come first among its arguments, and are annotated as such.
    """

    def __init__(self, update: Callable[..., Result]) -> None:
        self.interpreted, self.compiled = update, jit(update)
        self._count = list(update.__annotations__.values()).count(Network)

    def __call__(self, *arguments: Any) -> Result:
        machines = [network.as_machine() for network in arguments[: self._count]]
        if machines[0] is None or JIT_IS_DISABLED:
            return self.interpreted(*arguments)
        return self.compiled(*machines, *arguments[self._count :])


@register_jitable
def climb_q(actor: Network, critic: Network, observations: np.ndarray, invert: bool) -> None:
    """One actor step along the mean of ∂Q(s, a)/∂a at a = π(s)."""
    proposed = actor.forward(observations)
    critic.q(observations, proposed)
    ascent = critic.action_gradient()
    actor.descend((inverted(ascent, proposed) if invert else ascent) / np.float32(-len(ascent)))
