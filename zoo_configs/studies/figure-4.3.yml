title: "Figure 4.3: CMA-ES by the size of its network"
description: >-
  The thesis finds that small networks suit CMA-ES better. Settings from annex A.3.
env: DevRL/HalfCheetah-v0
episodes: 30_000
seeds: 50
test_every: 1
measure: test_return
score: best
base: none

runs:
  50 × 25 units:
    algo: cmaes
    population_size: 25
    sigma: 0.3
    diagonal: false
    policy_kwargs: {net_arch: [50, 25], activation_fn: leaky_relu, output_activation: tanh, weight_init: normal}
  10 units:
    algo: cmaes
    population_size: 20
    sigma: 0.5
    diagonal: false
    policy_kwargs: {net_arch: [10], activation_fn: leaky_relu, output_activation: tanh, weight_init: normal}
  4 units:
    algo: cmaes
    population_size: 50
    sigma: 0.5
    diagonal: false
    policy_kwargs: {net_arch: [4], activation_fn: leaky_relu, output_activation: tanh, weight_init: normal}
