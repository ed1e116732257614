"""Joins a rule to its networks and settings, for a feed to train. Python and compiled code drive it alike."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba import literal_unroll, types
from numba.extending import overload

from devrl_common.structs import Kernel, Struct, StructType, compile_methods
from devrl_sb3.jit import compiled, either_way
from devrl_sb3.maths.returns import mean_square, scale_rewards
from devrl_sb3.networks.compiled import CompiledNetwork
from devrl_sb3.networks.network import Network
from devrl_sb3.training.exploration import Exploration, OwnExploration
from devrl_sb3.training.normalization import Normalization
from devrl_sb3.training.rollout import Rollout
from devrl_sb3.training.rules import NotCompilable, compile_rule, is_rule


class NetworksType(StructType):
    pass


class Networks(Struct):
    """A rule's ``nets``: each network by its name, ``critics`` and ``critic_targets``, ``explore``, and ``rng``.

    ``n_updates[0]`` counts the model's updates before this one.
    """

    numba_class = NetworksType

    def explore(self, proposed: np.ndarray) -> np.ndarray:
        """A draw a ~ μ around each of the actor's outputs."""
        return self.exploration.sample(proposed)


compile_methods(Networks, "explore")


class RewardScaling(Struct):
    """Its settings are the agent's of those names, with 0 for ``None`` and for ``"auto"``."""

    def __init__(self, n_envs: int, moments: np.ndarray, **settings: float) -> None:
        scale = np.full(1, settings["reward_scale"] or 1.0)
        super().__init__(returns=np.zeros(n_envs), moments=moments, scale=scale, **settings)


class Learning(Struct):
    """All that an update needs but its batch.

    :param arguments: the rule's, after ``nets`` and the batch.
    :param observes: whether each batch goes into the networks' input statistics before the rule sees it.
    :param normalization: what normalises a memory, if it is kept raw.
    """

    def __init__(
        self,
        update: Callable[..., Any],
        networks: dict[str, Network],
        exploration: Exploration | OwnExploration,
        arguments: tuple[Any, ...],
        feed: Any,
        scaling: RewardScaling,
        rollout: Rollout,
        observes: bool,
        normalization: Normalization | None,
    ) -> None:
        actor, n_updates = networks["actor"], np.zeros(1, np.int64)
        critics = [each for each in networks.values() if each.module.role != "actor"]
        groups = {
            "critics": tuple(each for each in critics if each.module.optimizer is not None),
            "critic_targets": tuple(each for each in critics if each.module.optimizer is None),
        }
        nets = Networks(**groups | networks, exploration=exploration, rng=actor.module.body.rng, n_updates=n_updates)
        #: Why a rule runs as Python although its networks are compiled.
        self.failed_to_compile: str | None = None
        bound: Any = SimpleNamespace(call=update)
        if isinstance(actor, CompiledNetwork) and isinstance(exploration, Exploration) and is_rule(update):
            try:
                bound = compile_rule(update, nets, feed.example_batch(rollout), *arguments)
            except NotCompilable as reason:
                self.failed_to_compile = str(reason)
        self.logged: dict[str, Any] = {}
        super().__init__(
            update=bound,
            nets=nets,
            arguments=arguments,
            trained=tuple(each for each in networks.values() if each.module.optimizer is not None),
            observes=observes,
            feed=feed.struct(),
            scaling=scaling,
            normalization=normalization,
            n_updates=n_updates,
            critic_loss=np.full(1, np.nan),
        )
        #: The feed's ``step``, compiled if it can be.
        can_compile = feed.step is not None and isinstance(bound, Kernel) and normalization is None
        self.kernel = Kernel(compiled(feed.step), self, rollout, 0) if can_compile else None
        self.step = type(feed).step if self.kernel is None else self.kernel.call


@either_way
def train(learning: Any, batch: Any) -> None:
    """One update."""
    if learning.observes:
        trained = learning.trained
        for network in literal_unroll(trained):
            network.observe(batch.obs)
    _log(learning, learning.update.call(learning.nets, batch, *learning.arguments))
    learning.n_updates[0] += 1


@either_way
def take_rewards(scaling: Any, rewards: np.ndarray, dones: np.ndarray, returns: np.ndarray) -> np.ndarray:
    """New rewards, clipped. They bring the scale up to date."""
    clipped, clip, scale = rewards.copy(), scaling.reward_clip, scaling.reward_scale
    found = scale_rewards(clipped, dones, returns, scaling.moments, scaling.gamma, clip, scale)
    scaling.scale[0] = scale or found * scaling.typical_return
    return clipped


@either_way
def scaled(learning: Any, rewards: np.ndarray) -> np.ndarray:
    """Rewards as the rule should see them now."""
    if learning.scaling.reward_scale:
        rewards = _normalized_rewards(learning.normalization, rewards)
    return rewards * np.float32(learning.scaling.scale[0])


@either_way
def normalized(normalization: Any, observations: np.ndarray) -> np.ndarray:
    """Observations out of a memory, as VecNormalize would give them now."""
    if normalization is None:
        return observations
    return normalization.normalized(observations)


@either_way
def _normalized_rewards(normalization: Any, rewards: np.ndarray) -> np.ndarray:
    if normalization is None:
        return rewards
    return normalization.normalizer.normalize_reward(rewards)


def _log(learning: Any, result: Any) -> None:
    if isinstance(result, dict):
        learning.logged.update(result)
    elif result is not None:
        learning.critic_loss[0] = mean_square(np.ravel(result))


@overload(_log, strict=False)
def _(learning: Any, result: Any) -> Any:
    def keep_loss(learning: Any, result: np.ndarray) -> None:
        learning.critic_loss[0] = mean_square(result.ravel())

    return keep_loss if isinstance(result, types.Array) else lambda learning, result: None
