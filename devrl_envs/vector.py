"""What `gym.make_vec` gives for our bodies: all of them advance in one compiled call."""

from functools import partial
from typing import Any

import gymnasium as gym
import numba
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numba.extending import register_jitable

from devrl_common.structs import Kernel
from devrl_envs import EARLY_ENV_IDS, ENV_IDS, arguments
from devrl_envs.group import BodyGroup, advance_member
from devrl_envs.physics import kernel

MOST_ENVS = 65_536
_SAME_STEP, _DISABLED = AutoresetMode.SAME_STEP, AutoresetMode.DISABLED  # An enum's members are slow to look up.


class BodyVectorEnv(SyncVectorEnv):
    """Equal to `SyncVectorEnv` step for step, and much quicker.

    Args:
        num_threads: How many bodies advance at once. It pays on the legged ones.
        autoreset_mode, copy: As in `SyncVectorEnv`.
        kwargs: Those of `gym.make`.
    """

    def __init__(
        self,
        env_id: str,
        num_envs: int = 1,
        num_threads: int = 1,
        autoreset_mode: str | AutoresetMode = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        **kwargs: Any,
    ) -> None:
        self.num_threads = arguments.count("num_threads", num_threads, 4096)
        makers = [partial(gym.make, env_id, **kwargs)] * arguments.count("num_envs", num_envs, MOST_ENVS)
        super().__init__(makers, copy=copy, autoreset_mode=autoreset_mode)
        self._group: BodyGroup | None = None
        self._no_ends = np.zeros(self.num_envs, bool)
        layout = zip(*self.envs[0].get_wrapper_attr("info_layout"), strict=True)
        self._columns = [(index, name, f"_{name}", kind) for index, (name, kind) in enumerate(layout)]
        self._is_stale, self._action_shape = True, self.action_space.shape

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._hand_back()
        return super().reset(seed=seed, options=options)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        if self._is_stale:
            self._group, self._is_stale = BodyGroup.of(self.envs), False
            if self._group is not None:
                advance = _advance_on_threads if self.num_threads > 1 else _advance
                self._advance = Kernel(advance, self._group.struct, self._autoreset_envs).call
        group, actions, waiting = self._group, np.asarray(actions), self._autoreset_envs
        mode = self.autoreset_mode
        resets_at_once = mode is _SAME_STEP
        is_plain = actions.shape == self._action_shape and actions.dtype.kind == "f"
        must_wait = mode is _DISABLED and waiting.any()
        # The bodies' own `step` converts, renders or refuses.
        if group is None or must_wait or not is_plain or group.nears_zoo_limit:
            self._hand_back()
            return super().step(actions)
        if resets_at_once:
            waiting = np.zeros_like(waiting)

        group.actions[...] = actions
        if self.num_threads > 1:
            numba.set_num_threads(min(self.num_threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        faulty, ended, skipped = self._advance(group.struct, waiting)
        if faulty >= 0:
            self._hand_back()
            body = group.bodies[faulty]
            arguments.vector("action", actions[faulty], len(actions[faulty]))
            raise body.divergence_error()

        infos: dict[str, Any] = {}
        if skipped < self.num_envs:
            terms, stepped = group.terms.T.copy(), ~waiting
            for index, name, mask_name, kind in self._columns:
                infos[name] = terms[index] if kind is float else terms[index].astype(kind)
                infos[mask_name] = stepped.copy()
        results = group.rewards.copy(), group.terminated.copy(), group.truncated.copy()
        self._autoreset_envs = group.terminated | group.truncated if ended else self._no_ends.copy()
        if ended and resets_at_once:
            infos, waiting = self._final_infos(infos, self._autoreset_envs), self._autoreset_envs
        if skipped or (ended and resets_at_once):
            for index in waiting.nonzero()[0].tolist():
                group.observations[index], _ = group.bodies[index].reset()
                group.elapsed[index] = 0
        return group.observations.copy() if self.copy else group.observations, *results, infos

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        self._hand_back()
        return super().call(name, *args, **kwargs)

    def set_attr(self, name: str, values: Any) -> None:
        self._hand_back()
        super().set_attr(name, values)

    def __getstate__(self) -> dict[str, Any]:
        self._hand_back()
        return vars(self) | {"_group": None, "_advance": None}

    def _hand_back(self) -> None:
        """Bring up to date what `SyncVectorEnv` and the time limits keep, before anything else uses them."""
        if self._group is not None and not self._is_stale:
            self._group.write_time_limits()
            self._env_obs = list(self._group.observations.copy())
        self._is_stale = True

    def _info_of(self, index: int) -> dict[str, Any]:
        assert self._group is not None
        names, kinds = self._group.bodies[index].info_layout
        return {name: kind(term) for name, kind, term in zip(names, kinds, self._group.terms[index], strict=True)}

    def _final_infos(self, infos: dict[str, Any], ended: np.ndarray) -> dict[str, Any]:
        """Move the ended episodes' last observations and infos to where Gymnasium keeps them."""
        assert self._group is not None
        final: dict[str, Any] = {}
        for index in ended.nonzero()[0].tolist():
            last = {"final_obs": self._group.observations[index].copy(), "final_info": self._info_of(index)}
            final = self._add_info(final, last, index)
        return final if ended.all() else final | {name: column * ~ended for name, column in infos.items()}


@register_jitable
def _advance_unless_waiting(group: Any, waiting: np.ndarray, index: int) -> bool:
    """False if the action was not finite, or the simulation diverged. A thread can't raise an exception."""
    if waiting[index]:
        group.rewards[index], group.terminated[index], group.truncated[index] = 0.0, False, False
        for term in range(group.terms.shape[1]):
            group.terms[index, term] = 0.0
        return True
    try:
        advance_member(group, index)
    except Exception:
        return False
    return True


def _advance_all(group: Any, waiting: np.ndarray) -> tuple[int, int, int]:
    """The index of a faulty body or -1, and how many have ended and were left waiting."""
    is_sound = np.empty(len(waiting), np.bool_)
    for index in numba.prange(len(waiting)):
        is_sound[index] = _advance_unless_waiting(group, waiting, np.intp(index))
    faulty, ended, skipped = -1, 0, 0
    for index in range(len(waiting)):
        faulty = faulty if is_sound[index] else index
        ended += group.terminated[index] or group.truncated[index]
        skipped += waiting[index]
    return faulty, ended, skipped


_advance = kernel(_advance_all)
_advance_on_threads = kernel(_advance_all, parallel=True)

# A registration names these as text, so that it can be stored as JSON.
CartPoleVector, AcrobotVector, HalfCheetahVector, HumanoidVector = (partial(BodyVectorEnv, each) for each in ENV_IDS)
EarlyCartPoleVector, EarlyAcrobotVector = (partial(BodyVectorEnv, each) for each in EARLY_ENV_IDS)
