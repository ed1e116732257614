title: "Figure 4.3: CMA-ES by the size of its network"
description: >-
  The thesis finds that small networks suit CMA-ES better. Settings from annex A.3.
env: DevRL/HalfCheetah-v0
episodes: 30_000
seeds: {min: 10, max: 50}
first_seed: 5000
test_every: 1
measure: test_discounted_return
score: best
base: none
margin: 20

claims:
  10 units beat 50 × 25: {run: 10 units, against: 50 × 25 units}
  4 units beat 50 × 25: {run: 4 units, against: 50 × 25 units}

runs:
  50 × 25 units:
    algo: cmaes
    gamma: 0.99
    population_size: 25
    sigma: 0.3
    diagonal: false
    policy_kwargs: {net_arch: [50, 25], activation_fn: leaky_relu, output_activation: tanh, weight_init: normal}
  10 units:
    algo: cmaes
    gamma: 0.99
    population_size: 20
    sigma: 0.5
    diagonal: false
    policy_kwargs: {net_arch: [10], activation_fn: leaky_relu, output_activation: tanh, weight_init: normal}
  4 units:
    algo: cmaes
    gamma: 0.99
    population_size: 50
    sigma: 0.5
    diagonal: false
    policy_kwargs: {net_arch: [4], activation_fn: leaky_relu, output_activation: tanh, weight_init: normal}
