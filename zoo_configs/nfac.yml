# NFAC. A setting that is not written here keeps the class's default.

# Any other environment with Box actions.
default:
  policy: MlpPolicy
  n_timesteps: 1_000_000

DevRL/CartPole-v0:
  policy: MlpPolicy
  n_timesteps: 400_000
  gamma: 0.99
  gae_lambda: 0.9
  exploration: unbounded_gaussian
  sigma: 0.5
  learning_rate: {start: 3e-4, end: 0, end_fraction: 0.9}

DevRL/Acrobot-v0:
  policy: MlpPolicy
  n_timesteps: 400_000
  gamma: 0.95
  exploration: unbounded_gaussian
  sigma: {start: 0.5, end: 0.1}
  learning_rate: {start: 3e-4, end: 0, end_fraction: 0.9}

DevRL/HalfCheetah-v0:
  policy: MlpPolicy
  n_timesteps: 1_000_000

DevRL/Humanoid-v0:
  policy: MlpPolicy
  n_timesteps: 5_000_000
  gamma: 0.99
  exploration: unbounded_gaussian
  sigma: 0.4
  learning_rate: {start: 3e-4, end: 1e-5}

# The swing-up needs wide noise, and a run is short.
Pendulum-v1:
  policy: MlpPolicy
  n_timesteps: 200_000
  gamma: 0.95
  critic_iterations: 30
  exploration: unbounded_gaussian
  sigma: {start: 0.6, end: 0.3}
  learning_rate: {start: 1e-3, end: 1e-5}
  critic_learning_rate: 3e-3
