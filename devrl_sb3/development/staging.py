"""Brings environments to a model's stage: by their own ``develop``, and by the young body of MuJoCo's."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gymnasium as gym
from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.development.entries import blaming
from devrl_sb3.development.joints import joint_names
from devrl_sb3.development.limbs import Limb
from devrl_sb3.development.twin import physics_of
from devrl_sb3.development.wrappers import visit

AnyEnv = gym.Env | gym.vector.VectorEnv | VecEnv
#: The attribute in which a bare environment keeps what has been done to it.
_RECORD = "_devrl_stage"


@dataclass
class Stage:
    """All that an environment needs to know. The empty one makes it adult."""

    limbs: list[Limb] = field(default_factory=list)
    grown: dict[str, float] = field(default_factory=dict)
    #: The names of the limbs that are locked, if limbs are to be coloured.
    locked: list[str] | None = None


@dataclass
class _Record:
    changes: dict[str, Any] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)  # Those that its `develop` has been given.


def is_staged(env: VecEnv) -> bool:
    """Whether some model may have left it young."""
    return env.has_attr(_RECORD)


def stage_now(env: AnyEnv, stage: Stage) -> None:
    _for_each(env, _stage_now, stage)


def stage_between_episodes(env: AnyEnv, stage: Stage) -> None:
    """Each environment takes it just before its next reset."""
    _for_each(env, _stage_later, stage)


def check_environments(env: VecEnv, limbs: list[Limb]) -> None:
    for limb in limbs:
        with blaming(limb.position, limb.entry):
            if not (limb.entry.has_dimensions or env.has_attr("develop")):
                raise ValueError("with no limb, joints or indices, it needs an environment that has develop(stage)")
    if any(limb.entry.body is not None for limb in limbs):
        visit(env, [partial(_check_physics, limbs), *[id] * (env.num_envs - 1)])


def _for_each(env: AnyEnv, function: Callable[[Stage, gym.Env], None], stage: Stage) -> None:
    if isinstance(env, VecEnv):
        if not visit(env, [partial(function, stage)] * env.num_envs):  # A game engine's, which keeps its own episodes.
            if any(limb.entry.body is not None for limb in stage.limbs):
                raise ValueError(f"development: the bodies of {type(env.unwrapped).__name__} are out of reach")
            if stage.grown and env.has_attr("develop"):
                env.env_method("develop", dict(stage.grown))
    elif isinstance(env, gym.Env):
        function(stage, env)
    elif isinstance(inner := getattr(env, "unwrapped", None), gym.vector.SyncVectorEnv):
        for each in inner.envs:
            function(stage, each)
    else:
        raise TypeError(f"develop takes a Gymnasium Env or SyncVectorEnv, or one of SB3's VecEnvs, not {env}")


def _stage_now(stage: Stage, env: gym.Env) -> None:
    _cancel(env.unwrapped)
    record, physics = vars(env.unwrapped).get(_RECORD, _Record()), physics_of(env)
    if record.changes and physics:
        _physics().undo(physics[0], record.changes)
    grown = stage.grown or dict.fromkeys(record.names, 1.0)
    if grown and env.has_wrapper_attr("develop"):
        env.get_wrapper_attr("develop")(dict(grown))
    record.names = list(stage.grown)
    _set_physics(stage, env, record)


def _stage_later(stage: Stage, env: gym.Env) -> None:
    bare = env.unwrapped
    _cancel(bare)
    record = vars(bare).setdefault(_RECORD, _Record())
    # A VecEnv has already reset an episode that has just ended. No physics has run since, so ours needn't wait.
    if (physics := physics_of(env)) and physics[1].time == 0:
        _set_physics(stage, env, record)
    vars(bare)["reset"] = _Reset(stage, env, vars(bare).get("reset"))


class _Reset(partial[Any]):
    """Stands in for a bare environment's ``reset``, once."""

    def __new__(cls, *arguments: Any) -> _Reset:
        return super().__new__(cls, _stage_and_reset, *arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the environment has its plain ``reset``, since the wrappers may hold what can't be copied."""
        bare = self.args[1].unwrapped
        return partial, (self.args[2],) if self.args[2] else (type(bare).reset, bare)


def _stage_and_reset(stage: Stage, env: gym.Env, _: Any, /, **kwargs: Any) -> Any:
    _stage_now(stage, env)
    return env.unwrapped.reset(**kwargs)


def _cancel(bare: gym.Env) -> None:
    if isinstance(waiting := vars(bare).get("reset"), _Reset):
        del vars(bare)["reset"]
        if waiting.args[2] is not None:
            vars(bare)["reset"] = waiting.args[2]


def _set_physics(stage: Stage, env: gym.Env, record: _Record) -> None:
    young = [(each.joints, each.entry.body, stage.grown[each.name]) for each in stage.limbs if each.entry.body]
    young = [limb for limb in young if limb[2] < 1]
    physics, is_coloured = physics_of(env), stage.locked is not None and env.render_mode is not None
    if young and not (physics and {name for limb in young for name in limb[0]} <= set(joint_names(physics[0]))):
        raise ValueError(f"development: {env.unwrapped} does not have the joints that the model's body grows")
    if physics and (young or is_coloured or record.changes):
        model = physics[0]
        _physics().undo(model, record.changes)
        with _physics().recording(model, record.changes):
            _physics().make_young(model, young)
            for limb in stage.limbs if is_coloured else ():
                _colour(model, limb, stage)
    if record.changes or record.names:
        vars(env.unwrapped)[_RECORD] = record


def _colour(model: Any, limb: Limb, stage: Stage) -> None:
    physics, names = _physics(), joint_names(model)
    # Where the joints were not looked for, an action is taken to be the motor of its index.
    motors = [each for each in limb.actions if each < model.nu and model.actuator_trntype[each] == 0]
    joints = [names.index(name) for name in limb.joints if name in names] or model.actuator_trnid[motors, 0].tolist()
    if limb.name in (stage.locked or ()):
        physics.tint(model, joints, physics.LOCKED_COLOUR, 1)
    elif (limb.entry.strength < 1 or limb.entry.body) and (grown := stage.grown[limb.name]) < 1:
        physics.tint(model, joints, physics.YOUNG_COLOUR, 1 - grown)


def _check_physics(limbs: list[Limb], env: gym.Env) -> None:
    _stage_now(Stage(), env)
    model, others = physics_of(env)[0], list[Any]()
    for limb in limbs:
        if limb.entry.body is not None:
            with blaming(limb.position, limb.entry):
                _physics().check(model, others, limb.joints, limb.entry.body)
            others.append((limb.joints, limb.entry.body, 0.0))


def _physics() -> Any:
    """It imports MuJoCo, which other environments don't have to wait for."""
    from devrl_sb3.development import physics

    return physics
