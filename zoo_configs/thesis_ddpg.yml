# ThesisDDPG. A setting that is not written here keeps the class's default.

# Any other environment with Box actions.
default:
  policy: MlpPolicy
  n_timesteps: 1_000_000

DevRL/CartPole-v0:
  policy: MlpPolicy
  n_timesteps: 100_000
  gamma: 0.98
  n_steps: 3
  sigma: 0.3
  reward_scale: 1
  reward_clip: 50
  learning_rate: 5e-4
  tau: 0.005
  critic_learning_rate: 2e-3
  invert_gradients: true
  policy_kwargs: {activation_fn: tanh, output_activation: linear}

DevRL/Acrobot-v0:
  policy: MlpPolicy
  n_timesteps: 100_000
  # The only reward comes at the last decision.
  gamma: 0.99
  n_steps: 3
  exploration: clipped_gaussian
  sigma: 0.5
  tau: 0.005
  critic_learning_rate: 2e-3
  invert_gradients: true
  policy_kwargs: {activation_fn: tanh, output_activation: linear}

DevRL/HalfCheetah-v0:
  policy: MlpPolicy
  n_timesteps: 600_000
  # With one-step targets, or with the −1000 of a fall at full size, it dives or holds a safe pose.
  n_steps: 3
  reward_scale: 1
  reward_clip: 50
  error_clip: 3
  sigma: 0.2
  tau: 0.005
  critic_learning_rate: 2e-3
  learning_starts: 5000
  invert_gradients: true
  policy_kwargs: {activation_fn: tanh, output_activation: linear, input_clip: 3}

DevRL/Humanoid-v0:
  policy: MlpPolicy
  n_timesteps: 1_000_000
  gamma: 0.99
  n_steps: 5
  sigma: 0.2
  typical_return: 10
  max_grad_norm: auto
  tau: 0.005
  critic_learning_rate: 2e-3
  invert_gradients: true
  policy_kwargs: {activation_fn: tanh, output_activation: linear}
