# LeanTD3. A setting that is not written here keeps the class's default.

# Any other environment with Box actions.
default:
  policy: MlpPolicy
  n_timesteps: 1_000_000

DevRL/CartPole-v0:
  policy: MlpPolicy
  n_timesteps: 200_000
  gamma: 0.98
  sigma: 0.3
  reward_clip: 50

DevRL/Acrobot-v0:
  policy: MlpPolicy
  n_timesteps: 100_000
  n_steps: 5
  sigma: 0.5

DevRL/HalfCheetah-v0:
  policy: MlpPolicy
  n_timesteps: 1_000_000
  gamma: 0.97
  # With the −1000 of a fall at full size, it holds a safe pose.
  reward_clip: 50
  error_clip: 3
  saturation_penalty: 0.01

DevRL/Humanoid-v0:
  policy: MlpPolicy
  n_timesteps: 2_000_000
  n_steps: 5

# Twice the updates. On Hopper, which can fall, these settings are unsteady.
HalfCheetah-v5:
  policy: MlpPolicy
  n_timesteps: 1_000_000
  train_freq: 1
  tau: 0.005
  n_steps: 2
  typical_return: 5
  saturation_penalty: 1e-3
  sigma: {start: 0.15, end: 0.05, start_step: 500_000, end_step: 1_000_000}
