title: "Section 6.4: when CMA-ES should perceive and control the ankles and knees"
description: >-
  The grid search for development points on HalfCheetah. Settings from annex A.10.
env: DevRL/HalfCheetah-v0
episodes: 30_000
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
    development:
      - {limb: ankles, stochastic: false, reset: false}
      - {limb: knees, stochastic: false, reset: false}
    grid:
      development.ankles.perceive: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.ankles.control: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.knees.perceive: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.knees.control: [0, 500, 1000, 1500, 2500, 4000, 10_000]
  CMA-ES with reset:
    <<: *cmaes
    development:
      - {limb: ankles, stochastic: false, reset: true}
      - {limb: knees, stochastic: false, reset: true}
    grid:
      development.ankles.perceive: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.ankles.control: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.knees.perceive: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.knees.control: [0, 500, 1000, 1500, 2500, 4000, 10_000]
