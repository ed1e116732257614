title: What `devrl demo` trains
env: DevRL/HalfCheetah-v0
steps: 1_000_000
seeds: 10
first_seed: 4100
test_every: 20
runs:
  Growing:
    algo: nfac
    development: [{limb: all, strength: 0.6, grown: 150_000, unit: steps}]
