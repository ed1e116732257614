title: "Figure 4.2: online actor-critics, CMA-ES and random search"
description: >-
  The thesis finds that CACLA is best, and that all beat random search. Settings from annex A.2.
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
  CACLA beats DAC: {run: CACLA, against: DAC}
  CACLA beats SAC: {run: CACLA, against: SAC}
  CACLA beats CMA-ES: {run: CACLA, against: CMA-ES}
  CACLA beats random search: {run: CACLA, against: Random search}
  DAC beats random search: {run: DAC, against: Random search}
  SAC beats random search: {run: SAC, against: Random search}
  CMA-ES beats random search: {run: CMA-ES, against: Random search}

anchors:
  networks: &networks
    net_arch: [50, 25]
    activation_fn: leaky_relu
    output_activation: tanh
    weight_init: normal
    optimizer_class: adam
    adam_beta1: 0
    adam_beta2: 0.999
    optimizer_kwargs: {betas: [0, 0.999], eps: 1e-8}
    normalize_actor_input: false
    normalize_critic_input: false
    input_decay: 0.999
    input_clip: null
    layer_norm: false
    n_critics: 1
  learner: &learner
    gamma: 0.99
    reward_scale: 1
    reward_clip: null
    exploration: gaussian
    sigma: 0.1
    epsilon: 0.1
    noise_correlation: 0
    max_grad_norm: 10  # From the author's program.
    policy_kwargs: *networks

runs:
  CACLA:
    <<: *learner
    algo: cacla
    learning_rate: 1e-4
    critic_learning_rate: 1e-3
  DAC:
    <<: *learner
    algo: deterministic_ac
    learning_rate: 1e-4
    critic_learning_rate: 1e-3
    invert_gradients: false
  SAC:
    <<: *learner
    algo: stochastic_ac
    learning_rate: 1e-4
    critic_learning_rate: 1e-3
    n_draws: 10
  CMA-ES:
    algo: cmaes
    gamma: 0.99
    population_size: 25
    sigma: 0.3
    diagonal: false
    policy_kwargs: {net_arch: [50, 25], activation_fn: leaky_relu, output_activation: tanh, weight_init: normal}
  Random search:
    algo: random_search
    gamma: 0.99
    sigma: 0.3
    policy_kwargs: {net_arch: [50, 25], activation_fn: leaky_relu, output_activation: tanh, weight_init: normal}
