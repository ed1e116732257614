title: Default settings on Reacher-v5
env: Reacher-v5
steps: 100_000
seeds: 5
test_every: 10
base: none
runs:
  PPO: {algo: ppo}
