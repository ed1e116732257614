# PeNFAC. A setting that is not written here keeps the class's default.

# Any other environment with Box actions.
default:
  policy: MlpPolicy
  n_timesteps: 1_000_000

DevRL/CartPole-v0:
  policy: MlpPolicy
  n_timesteps: 600_000
  gamma: 0.98
  gae_lambda: 0.9
  sigma: 0.3
  episodes_per_update: 3
  critic_iterations: 20
  actor_steps: 30
  target_distance: 0.05
  policy_kwargs: {activation_fn: leaky_relu}

DevRL/Acrobot-v0:
  policy: MlpPolicy
  n_timesteps: 150_000
  # The only reward comes at the last decision.
  error_clip: null
  gamma: 0.99
  gae_lambda: 0.95
  sigma: 0.5
  episodes_per_update: 3
  critic_iterations: 20
  actor_steps: 30
  target_distance: 0.1
  policy_kwargs: {activation_fn: leaky_relu, output_activation: linear}

DevRL/HalfCheetah-v0:
  policy: MlpPolicy
  n_timesteps: 1_000_000

DevRL/Humanoid-v0:
  policy: MlpPolicy
  n_timesteps: 5_000_000
  gamma: 0.98
  gae_lambda: 0.8
  sigma: 0.2
  episodes_per_update: 10
  critic_iterations: 20
  actor_steps: 30
  target_distance: 0.05
  policy_kwargs: {activation_fn: leaky_relu}
