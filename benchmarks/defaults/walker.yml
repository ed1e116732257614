title: Default settings on Walker2d-v5
env: Walker2d-v5
steps: 1_000_000
seeds: 5
first_seed: 2000
test_every: 20
base: none
runs:
  LeanTD3: {algo: lean_td3}
