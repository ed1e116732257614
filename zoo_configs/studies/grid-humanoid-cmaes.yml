title: "Section 6.4: when CMA-ES should perceive and control the arms"
description: >-
  The grid search for development points on Humanoid. Settings from annex A.10.
env: DevRL/Humanoid-v0
episodes: 200_000
seeds: 50
test_every: 1
measure: test_discounted_return
score: final
base: none

runs:
  CMA-ES without development: &cmaes
    algo: cmaes
    gamma: 0.99
    population_size: 50
    sigma: 0.5
    diagonal: false
    policy_kwargs: {net_arch: [25], activation_fn: relu, output_activation: linear, weight_init: normal}
  CMA-ES:
    <<: *cmaes
    development: [{limb: arms, stochastic: false, reset: false}]
    grid:
      development.arms.perceive: [0, 5000, 10_000, 15_000, 25_000, 50_000]
      development.arms.control: [0, 5000, 10_000, 15_000, 25_000, 50_000]
  CMA-ES with reset:
    <<: *cmaes
    development: [{limb: arms, stochastic: false, reset: true}]
    grid:
      development.arms.perceive: [0, 5000, 10_000, 15_000, 25_000, 50_000]
      development.arms.control: [0, 5000, 10_000, 15_000, 25_000, 50_000]
