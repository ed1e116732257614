title: PeNFAC with its Zoo entry on Hopper-v5
env: Hopper-v5
steps: 1_000_000
seeds: 5
first_seed: 2000
test_every: 20
runs:
  PeNFAC: {algo: penfac}
