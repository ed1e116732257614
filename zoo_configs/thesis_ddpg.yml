# ThesisDDPG. A setting that is not written here keeps the class's default.

# Any other environment with Box actions.
default:
  policy: MlpPolicy
  n_timesteps: 1_000_000

DevRL/CartPole-v0:
  policy: MlpPolicy
  n_timesteps: 300_000

DevRL/Acrobot-v0:
  policy: MlpPolicy
  n_timesteps: 150_000
  gamma: 0.9

DevRL/HalfCheetah-v0:
  policy: MlpPolicy
  n_timesteps: 1_000_000
  gamma: 0.98
  learning_starts: 5000
  # Unclipped, the −1000 of a fall drowns the critic's other errors. Even so it is unreliable: see docs/results.md.
  reward_clip: 70

DevRL/Humanoid-v0:
  policy: MlpPolicy
  n_timesteps: 5_000_000
