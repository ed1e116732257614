# Stable-Baselines3's PPO on our bodies: its defaults, and normalised observations and rewards,
# with each body's discount. DevPPO uses these too. Other environments keep RL Zoo's entries.

DevRL/HalfCheetah-v0: &common
  policy: MlpPolicy
  n_timesteps: 1_000_000
  gamma: 0.99
  normalize: true

DevRL/Humanoid-v0:
  <<: *common
  n_timesteps: 2_000_000

DevRL/CartPole-v0:
  <<: *common
  n_timesteps: 300_000

DevRL/Acrobot-v0:
  <<: *common
  n_timesteps: 300_000
  gamma: 0.9
