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
  error_clip: 6
  target_distance: 0.05

DevRL/Acrobot-v0:
  policy: MlpPolicy
  n_timesteps: 150_000
  # The only reward comes at the last decision.
  gamma: 0.99
  gae_lambda: 0.95
  sigma: 0.5
  target_distance: 0.1
  policy_kwargs: {output_activation: linear}

DevRL/HalfCheetah-v0:
  policy: MlpPolicy
  n_timesteps: 1_000_000
  error_clip: 6

DevRL/Humanoid-v0:
  policy: MlpPolicy
  n_timesteps: 5_000_000
  gamma: 0.98
  episodes_per_update: 10
  error_clip: 6
  target_distance: 0.05
