title: Default settings on HalfCheetah-v5
env: HalfCheetah-v5
steps: 1_000_000
seeds: 5
first_seed: 2000
test_every: 20
base: none
runs:
  LeanTD3: {algo: lean_td3}
  With its Zoo entry: {algo: lean_td3, base: zoo}
