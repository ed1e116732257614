title: ThesisDDPG on HalfCheetah, for longer and on more seeds
env: DevRL/HalfCheetah-v0
steps: 600_000
seeds: 10
first_seed: 10
test_every: 10
runs:
  ThesisDDPG: {algo: thesis_ddpg}
