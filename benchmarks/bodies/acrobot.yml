title: Our learners, DDPG and TD3 on Acrobot
env: DevRL/Acrobot-v0
steps: 400_000
seeds: 10
first_seed: 1000
test_every: 5
runs:
  CACLA: {algo: cacla}
  NFAC: {algo: nfac}
  PeNFAC: {algo: penfac}
  ThesisDDPG: {algo: thesis_ddpg, steps: 60_000}
  TD3: &td3
    algo: lean_td3
    base: none
    steps: 60_000
    # What makes LeanTD3 SB3's TD3.
    tau: 0.005
    train_freq: 1
    target_policy_noise: 0.2
    pessimism: 1
    saturation_penalty: 0
    max_grad_norm: null
    learning_rate: 1e-3
    critic_learning_rate: 1e-3
    # Tuned, among what SB3's arguments and wrappers can do. Its inputs are normalised.
    learning_starts: 2000
    gamma: 0.99
    n_steps: 10
    sigma: 0.5
    reward_scale: 10
    policy_kwargs: &networks {net_arch: [64, 64], activation_fn: tanh, layer_norm: false}
  DDPG: {<<: *td3, policy_delay: 1, target_policy_noise: 0, policy_kwargs: {<<: *networks, n_critics: 1}}
  CMA-ES: {algo: cmaes}
