# Stable-Baselines3's DDPG on our bodies: the settings that RL Zoo gives it on Gymnasium's MuJoCo tasks,
# with each body's discount. DevDDPG uses these too. Other environments keep RL Zoo's entries.

DevRL/HalfCheetah-v0: &common
  policy: MlpPolicy
  n_timesteps: 1_000_000
  gamma: 0.99
  learning_starts: 10_000
  learning_rate: 0.001
  batch_size: 256
  train_freq: 1
  gradient_steps: 1
  noise_type: normal
  noise_std: 0.1
  policy_kwargs: {net_arch: [400, 300]}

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
