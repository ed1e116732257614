# Stable-Baselines3's SAC on our bodies: the settings that RL Zoo gives it on Gymnasium's MuJoCo tasks,
# with each body's discount. DevSAC uses these too. Other environments keep RL Zoo's entries.

DevRL/HalfCheetah-v0: &common
  policy: MlpPolicy
  n_timesteps: 1_000_000
  gamma: 0.99
  learning_starts: 10_000

DevRL/Humanoid-v0:
  <<: *common
  n_timesteps: 2_000_000

DevRL/CartPole-v0:
  <<: *common
  n_timesteps: 100_000
  learning_starts: 1000

DevRL/Acrobot-v0:
  <<: *common
  n_timesteps: 100_000
  learning_starts: 1000
  gamma: 0.9
