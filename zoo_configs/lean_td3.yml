# LeanTD3. A setting that is not written here keeps the class's default.

# Any other environment with Box actions.
default:
  policy: MlpPolicy
  n_timesteps: 1_000_000

DevRL/CartPole-v0:
  <<: &bodies
    policy: MlpPolicy
    typical_return: 30
    train_freq: 2
    tau: 0.01
    n_steps: 3
    sigma: 0.15
    saturation_penalty: 1e-4
  n_timesteps: 200_000
  gamma: 0.98
  sigma: 0.3
  reward_clip: 50

DevRL/Acrobot-v0:
  <<: *bodies
  n_timesteps: 100_000
  n_steps: 5
  sigma: 0.5

DevRL/HalfCheetah-v0:
  <<: *bodies
  n_timesteps: 1_000_000
  gamma: 0.97
  # With the −1000 of a fall at full size, it holds a safe pose.
  reward_clip: 50
  error_clip: 3
  saturation_penalty: 0.01

DevRL/Humanoid-v0:
  <<: *bodies
  n_timesteps: 2_000_000
  n_steps: 5
