title: Our learners and SB3's on HalfCheetah
env: DevRL/HalfCheetah-v0
steps: 1_000_000
seeds: 10
first_seed: 10
test_every: 10
runs:
  ThesisDDPG: {algo: thesis_ddpg, seeds: 3, steps: 200_000}
  PeNFAC: {algo: penfac, base: none}
  NFAC: {algo: nfac, base: none}
  # SB3's get what helps ours: the discount, normalised inputs and rewards, small tanh networks, and n-step returns.
  SB3 PPO: {algo: ppo, seeds: 3, steps: 200_000, gamma: 0.97, normalize: &normalize {norm_obs: true, norm_reward: true, clip_reward: 1}}
  SB3 DDPG: &ddpg
    algo: ddpg
    seeds: 3
    steps: 40_000
    gamma: 0.97
    normalize: *normalize
    n_steps: 3
    batch_size: 128
    learning_starts: 5000
    noise_std: 0.2
    policy_kwargs: {net_arch: [64, 64], activation_fn: tanh}
  SB3 TD3: {<<: *ddpg, algo: td3}
