"""A feed turns rollouts into the batches of a rule: each step, whole trajectories, or minibatches from a memory."""
