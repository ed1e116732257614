title: Our learners and SB3's on Humanoid
env: DevRL/Humanoid-v0
steps: 300_000
seeds: 10
test_every: 10
runs:
  PeNFAC: {algo: penfac}
  # SB3's get what helps ours: the discount, normalised inputs and rewards, small tanh networks, and n-step returns.
  SB3 PPO: {algo: ppo, seeds: 3, steps: 60_000, gamma: 0.98, normalize: &normalize {norm_obs: true, norm_reward: true}}
  SB3 DDPG: &ddpg
    algo: ddpg
    seeds: 3
    steps: 15_000
    gamma: 0.98
    normalize: *normalize
    n_steps: 3
    batch_size: 128
    learning_starts: 1000
    noise_std: 0.2
    policy_kwargs: {net_arch: [64, 64], activation_fn: tanh}
  SB3 TD3: {<<: *ddpg, algo: td3}
