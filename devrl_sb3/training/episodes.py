"""Whether an environment's episodes are sure to end."""

from stable_baselines3.common.vec_env import VecEnv

from devrl_sb3.limits import LONGEST_EPISODE


class EndlessEpisodeError(ValueError):
    """Something waits for the end of an episode, which never comes."""


def longest_episode(env: VecEnv) -> int:
    """After this many steps with no end in any of its environments, there will be none."""
    return max(LONGEST_EPISODE, time_limit(env) or 0)


def time_limit(env: VecEnv) -> int | None:
    """The ``max_episode_steps`` that it declares."""
    return getattr(env.get_attr("spec", [0])[0], "max_episode_steps", None) if env.has_attr("spec") else None


def never_ends(waiting: str, steps: int) -> str:
    return (
        f"{waiting}, and none has ended in {steps:,} steps. Give the environment a time limit, with max_episode_steps"
        " or Gymnasium's TimeLimit"
    )
