"""CACLA: van Hasselt and Wiering's continuous actor-critic learning automaton (thesis, 4.1)."""

from typing import Any

import numpy as np

from devrl_sb3 import Actor, Agent, EachStep, V, register, rule
from devrl_sb3.toolkit import Rate, Sigma, Steps, bootstrap


@register("cacla")
class CACLA(Agent):
    """After each step, the critic learns by TD(0), and the actor moves towards the action taken if δ > 0."""

    learning_rate: Rate = {"start": 3e-4, "end": 1e-5, "end_step": 1_000_000}
    sigma: Sigma = {"start": 0.25, "end": 0.05, "end_step": 1_000_000}

    # A clip would hide a rare fall from it. With this β₂, Adam soon forgets the size of one.
    policy_defaults = Agent.policy_defaults | {"adam_beta1": 0.0, "adam_beta2": 0.99, "layer_norm": True}
    networks = {"actor": Actor(), "critic": V()}
    feed = EachStep()

    @rule
    def update(nets: Any, batch: Steps, settings: Any) -> np.ndarray:
        targets = bootstrap(batch.reward, nets.critic.forward(batch.next_obs), batch.terminated, settings.gamma)
        deltas = targets - nets.critic.forward(batch.obs)
        nets.critic.descend(deltas / np.float32(-len(deltas)))
        if (deltas > 0).any():
            nets.actor.descend((nets.actor.forward(batch.obs) - batch.action) * (deltas > 0)[:, None])
        return deltas
