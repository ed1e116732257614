title: Default settings on Hopper-v5
env: Hopper-v5
steps: 100_000
seeds: 5
test_every: 10
base: none
runs:
  PPO: {algo: ppo}
