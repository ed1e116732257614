title: Default settings on Hopper-v5
env: Hopper-v5
steps: 1_000_000
seeds: 5
first_seed: 3000
test_every: 20
base: none
runs:
  LeanTD3: {algo: lean_td3}
