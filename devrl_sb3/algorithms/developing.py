"""SB3's DDPG, TD3, SAC and PPO with developmental layers, and no other change."""

from typing import Any, ClassVar

import numpy as np
from stable_baselines3 import DDPG, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import MaybeCallback

from devrl_sb3.development.mixin import Developing
from devrl_sb3.policies import ppo, sac, td3


class _Counter(BaseCallback):
    """A callback sees every step, even the one on which another callback stops the run."""

    model: Developing

    def _on_step(self) -> bool:
        self.model._count_step(self.locals["rewards"], self.locals["dones"].nonzero()[0].tolist())
        return True


class _DevelopingSB3(Developing):
    def dump_logs(self, *args: Any, **kwargs: Any) -> None:
        self._record_development()
        super().dump_logs(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()  # type: ignore[safe-super]
        self._setup_development()

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        counter = _Counter()
        counter.init_callback(self)
        both = CallbackList([counter, super()._init_callback(callback, progress_bar)])
        both.model = self  # Not init_callback, which would initialise the user's callbacks a second time.
        return both


class _DevelopingOffPolicy(_DevelopingSB3, OffPolicyAlgorithm):
    _is_refilling = False

    def train(self, gradient_steps: int, batch_size: int) -> None:
        assert self.replay_buffer is not None
        memory = self.replay_buffer
        # After the reset operator, wait for one minibatch. A second warm-up would be a jolt of random actions.
        self._is_refilling = self._is_refilling and not memory.full and memory.size() * self.n_envs < batch_size
        if not self._is_refilling:
            super().train(gradient_steps, batch_size)

    def _sample_action(
        self, learning_starts: int, action_noise: ActionNoise | None = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        body = self.policy.body
        with body.one_decision(deterministic=False):
            if body.motors.is_random:  # A warm-up runs no network that would draw it.
                body.motors.mask((n_envs,))
            sent, stored = super()._sample_action(learning_starts, action_noise, n_envs)
            return sent, body.hold(stored, body.motors.neutral)

    def _on_step(self) -> None:
        if self._schedule.needs_attention:
            self._develop()

    def _forget(self) -> None:
        assert self.replay_buffer is not None
        self.replay_buffer.reset()
        self._is_refilling = True

    def _setup_model(self) -> None:
        super()._setup_model()
        if isinstance(self.replay_buffer, HerReplayBuffer) and any(gate.entry.reset for gate in self._schedule.gates):
            raise ValueError("development: reset can't empty a HerReplayBuffer")


class DevTD3(_DevelopingOffPolicy, TD3):  # type: ignore[misc]
    """``TD3``, with the further argument ``development``."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = td3.ALIASES


class DevDDPG(_DevelopingOffPolicy, DDPG):  # type: ignore[misc]
    """``DDPG``, with the further argument ``development``."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = td3.ALIASES


class DevSAC(_DevelopingOffPolicy, SAC):  # type: ignore[misc]
    """``SAC``, with the further argument ``development``. ``target_entropy`` is given for the whole body."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = sac.ALIASES
    _whole_target_entropy: float
    _open_target_entropy: float | None = None

    def _develop(self) -> None:
        super()._develop()
        self._scale_target_entropy()

    def _setup_model(self) -> None:
        super()._setup_model()
        if self.target_entropy != self._open_target_entropy:  # A new model, or a load that overrides it.
            self._whole_target_entropy = float(self.target_entropy)
        self._scale_target_entropy()

    def _scale_target_entropy(self) -> None:
        shares = self.policy.body.motors.shares
        self._open_target_entropy = self._whole_target_entropy * (float(shares.sum()) / len(shares))
        self.target_entropy = self._open_target_entropy


class DevPPO(_DevelopingSB3, PPO):  # type: ignore[misc]
    """``PPO``, with the further argument ``development``. A limb opens at the first rollout after its point."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = ppo.ALIASES

    def train(self) -> None:
        super().train()
        if self._schedule.needs_attention:
            self._develop()

    def _setup_model(self) -> None:
        super()._setup_model()
        for gate in self._schedule.gates:
            if gate.entry.stochastic:
                raise ValueError(
                    f"DevPPO: the development of {gate.limb!r} can't be stochastic, which would falsify PPO's ratios"
                )
