title: Our learners on HalfCheetah
env: DevRL/HalfCheetah-v0
steps: 1_000_000
seeds: 10
first_seed: 10
test_every: 10
runs:
  ThesisDDPG: {algo: thesis_ddpg, steps: 600_000}
  PeNFAC: {algo: penfac}
  NFAC: {algo: nfac, base: none, seeds: 4}
