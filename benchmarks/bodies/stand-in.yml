title: SB3's TD3 and DDPG, and LeanTD3 with their settings
env: DevRL/HalfCheetah-v0
steps: 200_000
seeds: 5
first_seed: 1000
test_every: 5
base: none
anchors:
  both: &both
    gamma: 0.97
    n_steps: 3
    batch_size: 128
    tau: 0.005
    train_freq: 2
    learning_starts: 2000
    learning_rate: 1e-3
    normalize: {clip_reward: 0.25}
  networks: &networks {net_arch: [64, 64], activation_fn: tanh}
  plain: &plain {<<: *networks, layer_norm: false, normalize_actor_input: false, normalize_critic_input: false}
runs:
  SB3's TD3: &sb3 {<<: *both, algo: td3, noise_type: normal, noise_std: 0.2, policy_kwargs: *networks}
  LeanTD3 as TD3: &lean
    <<: *both
    algo: lean_td3
    sigma: 0.2
    critic_learning_rate: 1e-3
    target_policy_noise: 0.2
    pessimism: 1
    saturation_penalty: 0
    max_grad_norm: null
    reward_scale: 1
    policy_kwargs: *plain
  SB3's DDPG: {<<: *sb3, algo: ddpg}
  LeanTD3 as DDPG: {<<: *lean, policy_delay: 1, target_policy_noise: 0, policy_kwargs: {<<: *plain, n_critics: 1}}
