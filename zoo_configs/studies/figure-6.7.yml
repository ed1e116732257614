title: "Figure 6.7: CMA-ES with developmental layers"
description: >-
  The thesis finds that the layers speed CMA-ES up. Settings from annex A.10.
env: DevRL/HalfCheetah-v0
episodes: 30_000
seeds: {min: 10, max: 50}
first_seed: 5000
test_every: 1
measure: test_discounted_return
score: final
base: none
margin: 20

claims:
  Deterministic layers speed CMA-ES up: {run: Deterministic layers, against: No development, score: mean}
  Stochastic layers speed CMA-ES up: {run: Stochastic layers, against: No development, score: mean}

runs:
  No development: &cmaes
    algo: cmaes
    gamma: 0.99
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
