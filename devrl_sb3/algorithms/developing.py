"""SB3's DDPG, TD3, SAC and PPO with developmental layers, and no other change."""

from typing import Any, ClassVar

from stable_baselines3 import DDPG, PPO, SAC, TD3
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.policies import ppo, sac, td3
from devrl_sb3.training.sb3 import DevelopingOffPolicy, DevelopingSB3, WeakeningEnv, supervised


class DevTD3(DevelopingOffPolicy, TD3):  # type: ignore[misc]
    """``TD3``, with the further argument ``development``."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = td3.ALIASES
    learn = supervised(TD3.learn)


class DevDDPG(DevelopingOffPolicy, DDPG):  # type: ignore[misc]
    """``DDPG``, with the further argument ``development``."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = td3.ALIASES
    learn = supervised(DDPG.learn)


class DevSAC(DevelopingOffPolicy, SAC):  # type: ignore[misc]
    """``SAC``, with the further argument ``development``. ``target_entropy`` is given for the whole body."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = sac.ALIASES
    fixed_settings = DevelopingOffPolicy.fixed_settings | {"ent_coef"}
    learn = supervised(SAC.learn)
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

    def apply_setting(self, name: str) -> None:
        super().apply_setting(name)
        if name == "target_entropy":
            self._whole_target_entropy = float(self.target_entropy)
            self._scale_target_entropy()

    def _scale_target_entropy(self) -> None:
        shares = self.policy.body.motors.shares
        self._open_target_entropy = self._whole_target_entropy * (float(shares.sum()) / len(shares))
        vars(self)["target_entropy"] = self._open_target_entropy


class DevPPO(DevelopingSB3, PPO):  # type: ignore[misc]
    """``PPO``, with the further argument ``development``. A limb opens at the first rollout after its point."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = ppo.ALIASES
    fixed_settings = DevelopingSB3.fixed_settings | {"rollout_buffer_class", "rollout_buffer_kwargs"}
    learn = supervised(PPO.learn)

    def train(self) -> None:
        super().train()
        self._follow_schedule()

    def collect_rollouts(self, env: VecEnv, *args: Any, **kwargs: Any) -> bool:
        body = self.policy.body
        return super().collect_rollouts(WeakeningEnv(env, body) if body.is_weak[0] else env, *args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        for gate in self._schedule.gates:
            if gate.is_stochastic:
                raise ValueError(
                    f"DevPPO: the development of {gate.limb!r} can't be stochastic, which would falsify PPO's ratios"
                )
