# RandomSearch. A setting that is not written here keeps the class's default.

# Any other environment with Box actions.
default:
  policy: MlpPolicy
  n_timesteps: 1_000_000

DevRL/CartPole-v0:
  policy: MlpPolicy
  n_timesteps: 20_000_000
  sigma: 2
  policy_kwargs: {net_arch: []}

DevRL/Acrobot-v0:
  policy: MlpPolicy
  n_timesteps: 150_000

DevRL/HalfCheetah-v0:
  policy: MlpPolicy
  n_timesteps: 2_000_000

DevRL/Humanoid-v0:
  policy: MlpPolicy
  n_timesteps: 5_000_000
