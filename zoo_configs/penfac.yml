# PeNFAC. A setting that is not written here keeps the class's default.

# Any other environment with Box actions.
default:
  policy: MlpPolicy
  n_timesteps: 1_000_000

DevRL/CartPole-v0:
  policy: MlpPolicy
  n_timesteps: 400_000
  gamma: 0.99
  gae_lambda: 0.9
  critic_iterations: 15
  actor_steps: 30
  exploration: unbounded_gaussian
  sigma: {start: 0.6, end: 0.3}
  learning_rate: {start: 1e-3, end: 0, end_fraction: 0.9}

DevRL/Acrobot-v0:
  policy: MlpPolicy
  n_timesteps: 400_000
  gamma: 0.99
  gae_lambda: 0.95
  critic_iterations: 15
  actor_steps: 30
  exploration: unbounded_gaussian
  sigma: {start: 0.8, end: 0.05}
  learning_rate: {start: 1e-3, end: 1e-5}

DevRL/HalfCheetah-v0:
  policy: MlpPolicy
  n_timesteps: 1_000_000

DevRL/Humanoid-v0:
  policy: MlpPolicy
  n_timesteps: 5_000_000
  gamma: 0.98
  sigma: {start: 0.2, end: 0.06, end_step: 5_000_000}
  learning_rate: {start: 3e-4, end: 1e-5}

# With the defaults' narrow noise, a hopper or a walker settles for a lunge.
Hopper-v5: &balancing
  policy: MlpPolicy
  n_timesteps: 1_000_000
  gamma: 0.99
  gae_lambda: 0.9
  critic_iterations: 15
  actor_steps: 30
  exploration: unbounded_gaussian
  sigma: {start: 0.6, end: 0.08}
  learning_rate: {start: 1e-3, end: 1e-5}

Walker2d-v5: *balancing

# The swing-up needs wide noise, and a run is short.
Pendulum-v1:
  policy: MlpPolicy
  n_timesteps: 200_000
  gamma: 0.95
  episodes_per_update: 2
  critic_iterations: 30
  exploration: unbounded_gaussian
  sigma: {start: 0.6, end: 0.3}
  learning_rate: {start: 1e-3, end: 1e-5}
