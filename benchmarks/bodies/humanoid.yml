title: Our learners, DDPG and TD3 on Humanoid
env: DevRL/Humanoid-v0
steps: 150_000
seeds: 10
first_seed: 1000
test_every: 10
runs:
  CACLA: {algo: cacla}
  NFAC: {algo: nfac}
  PeNFAC: {algo: penfac}
  ThesisDDPG: {algo: thesis_ddpg}
  TD3: &td3
    algo: lean_td3
    base: none
    # What makes LeanTD3 SB3's TD3.
    tau: 0.005
    train_freq: 1
    target_policy_noise: 0.2
    pessimism: 1
    saturation_penalty: 0
    max_grad_norm: null
    # SB3's rate, which falls as ours do.
    learning_rate: &falling {start: 1e-3, end: 5e-5, end_step: 150_000}
    critic_learning_rate: *falling
    # Tuned, among what SB3's arguments and wrappers can do. Its inputs are normalised.
    learning_starts: 2000
    gamma: 0.99
    n_steps: 5
    sigma: 0.2
    reward_scale: 0.1
    policy_kwargs: &networks {net_arch: [64, 64], activation_fn: relu, layer_norm: false}
  DDPG: {<<: *td3, policy_delay: 1, target_policy_noise: 0, policy_kwargs: {<<: *networks, n_critics: 1}}
