title: "Figure 6.7: CMA-ES with developmental layers"
description: >-
  The thesis finds that the layers speed CMA-ES up. Settings from annex A.10.
env: DevRL/HalfCheetah-v0
episodes: 30_000
seeds: 50
test_every: 1
measure: test_return
score: final
base: none

runs:
  No development: &cmaes
    algo: cmaes
    population_size: 50
    sigma: 0.5
    diagonal: false
    policy_kwargs: {net_arch: [25], activation_fn: relu, output_activation: linear, weight_init: normal}
  Deterministic layers:
    <<: *cmaes
    development: [{limb: ankles, perceive: 2500, control: 4000, stochastic: false, reset: true}]
  Stochastic layers:
    <<: *cmaes
    development: [{limb: ankles, perceive: 4000, control: 4000, stochastic: true, reset: false}]
