"""Development on SB3's own algorithms, which keep their loop."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, cast

import numpy as np
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.noise import ActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.utils import FloatSchedule
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper

from devrl_sb3.development.body import LimbMasks
from devrl_sb3.training.callbacks import all_callbacks
from devrl_sb3.training.developing import Developing
from devrl_sb3.training.replay_files import check_spaces, copy_transitions, is_alike


def supervised[Learn: Callable[..., Any]](learn: Learn) -> Learn:
    """A parent's ``learn``, with its own signature and defaults."""

    @wraps(learn)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(learn).bind(*args, **kwargs)
        if (model := call.arguments["self"])._is_resumed:
            call.arguments["reset_num_timesteps"] = False
        with model._learning():
            return learn(*call.args, **call.kwargs)

    return cast(Learn, wrapper)


class _BodyKeeper(BaseCallback):
    """Comes after the user's callbacks, which may have restored earlier weights."""

    model: Developing

    def _on_rollout_start(self) -> None:
        self.model._keep_body()

    def _on_rollout_end(self) -> None:
        self.model._keep_body()

    def _on_step(self) -> bool:
        self.model._keep_body()
        return True


class _Counter(BaseCallback):
    """A callback sees every step, even the one on which another callback stops the run."""

    model: Developing

    def _on_step(self) -> bool:
        normalizer = self.model.get_vec_normalize_env()
        rewards = self.locals["rewards"] if normalizer is None else normalizer.get_original_reward()
        self.model._count_step(rewards, self.locals["dones"].nonzero()[0].tolist())
        return True


class WeakeningEnv(VecEnvWrapper):
    """For an algorithm that clips its action and sends it, with no method in between."""

    def __init__(self, venv: VecEnv, body: LimbMasks) -> None:
        super().__init__(venv)
        self.weaken = partial(body.weaken, neutral=body.neutral_action)

    def step(self, actions: np.ndarray) -> Any:
        return self.venv.step(self.weaken(actions))

    def reset(self) -> Any:
        return self.venv.reset()

    def step_wait(self) -> Any:
        return self.venv.step_wait()


class DevelopingSB3(Developing):
    fixed_settings = Developing.fixed_settings | {"use_sde", "n_steps"}

    def dump_logs(self, *args: Any, **kwargs: Any) -> None:
        self._record_development()
        super().dump_logs(*args, **kwargs)

    def _setup_model(self) -> None:
        with self._building():
            super()._setup_model()  # type: ignore[safe-super]
        if self._steps_ever_made():
            self._seed_as_continued()
        self._setup_development()

    def _can_go_on_in_episode(self) -> bool:
        return not self.is_learning  # A callback runs in the middle of a step, which only SB3's own loop could finish.

    def apply_setting(self, name: str) -> None:
        super().apply_setting(name)
        buffer = getattr(self, "rollout_buffer", None) or getattr(self, "replay_buffer", None)
        if name in ("gamma", "gae_lambda") and hasattr(buffer, name):
            setattr(buffer, name, getattr(self, name))
        elif name in ("clip_range", "clip_range_vf") and getattr(self, name) is not None:
            vars(self)[name] = FloatSchedule(getattr(self, name))

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        given = CallbackList(callback) if isinstance(callback, list) else callback
        kinds = (type(each).__mro__ for each in all_callbacks(given if isinstance(given, BaseCallback) else None))
        if self._schedule.gates and any(cls.__name__ == "ParallelTrainCallback" for mro in kinds for cls in mro):
            raise ValueError(
                "development can't be combined with RL Zoo's ParallelTrainCallback, which trains and saves a copy of"
                " the model that never develops"
            )
        counter, keeper = _Counter(), _BodyKeeper()
        counter.init_callback(self)
        keeper.init_callback(self)
        both = CallbackList([counter, super()._init_callback(callback, progress_bar), keeper])
        both.model = self  # Not init_callback, which would initialise the user's callbacks a second time.
        return both


class DevelopingOffPolicy(DevelopingSB3, OffPolicyAlgorithm):
    fixed_settings = DevelopingSB3.fixed_settings | {
        "buffer_size",
        "optimize_memory_usage",
        "replay_buffer_class",
        "replay_buffer_kwargs",
    }
    _grows_between_updates = False
    only_in_checkpoints = ("replay_buffer",)
    _is_refilling = False

    def _load_state_dict(self, state: dict[str, Any], goes_on_in_episode: bool) -> None:
        super()._load_state_dict(state, goes_on_in_episode)
        memory = self.replay_buffer
        assert memory is not None
        memory.device = self.device
        if isinstance(memory, HerReplayBuffer):
            assert self.env is not None
            memory.set_env(self.env)
            if not goes_on_in_episode:
                memory.truncate_last_trajectory()
        elif not goes_on_in_episode and memory.handle_timeout_termination:  # No return runs on into the new episode.
            memory.timeouts[memory.pos - 1] += 1 - memory.dones[memory.pos - 1]
            memory.dones[memory.pos - 1] = 1

    def load_replay_buffer(self, path: Any, truncate_last_traj: bool = True) -> None:
        """As SB3's, which would let the file replace the model's own kind and size of buffer."""
        own = self.replay_buffer
        assert own is not None
        try:
            super().load_replay_buffer(path, truncate_last_traj)
        except AssertionError:  # It is no replay buffer, as the check below says.
            pass
        finally:
            loaded, self.replay_buffer = self.replay_buffer, own
        check_spaces(loaded, own, path)
        assert loaded is not None
        if is_alike(loaded, own):
            self.replay_buffer = loaded
            return
        copy_transitions(loaded, own, path)
        if not own.handle_timeout_termination:  # It never rewrites `timeouts`, and takes every end as absorbing.
            own.timeouts[:] = 0

    def apply_setting(self, name: str) -> None:
        super().apply_setting(name)
        if name == "train_freq":
            watched, self._watched = self._watched, frozenset()
            try:
                self._convert_train_freq()
            finally:
                self._watched = watched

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
            with body.at_full_strength():
                sent, stored = super()._sample_action(learning_starts, action_noise, n_envs)
            return body.weaken(sent, body.neutral_action), body.weaken(body.hold(stored, body.motors.neutral))

    def _on_step(self) -> None:
        self._follow_schedule()

    def forget(self) -> None:
        assert self.replay_buffer is not None
        self.replay_buffer.reset()
        self._is_refilling = True

    def _setup_model(self) -> None:
        super()._setup_model()
        if isinstance(self.replay_buffer, HerReplayBuffer) and any(gate.entry.reset for gate in self._schedule.gates):
            raise ValueError("development: reset can't empty a HerReplayBuffer")
