title: "Figure 6.10: CMA-ES and NFAC(λ) with developmental layers on Humanoid"
description: >-
  The thesis finds a slight gain for each. Settings from annex A.10.
env: DevRL/Humanoid-v0
episodes: 200_000
seeds: {min: 10, max: 50}
first_seed: 5000
test_every: 1
measure: test_discounted_return
score: final
base: none
margin: 150

claims:
  CMA-ES gains from late arms: {run: CMA-ES with late arms, against: CMA-ES}
  NFAC(λ) gains from late arms: {run: NFAC(λ) with late arms, against: NFAC(λ)}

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
  CMA-ES: &cmaes
    algo: cmaes
    gamma: 0.99
    population_size: 50
    sigma: 0.5
    diagonal: false
    policy_kwargs: {net_arch: [25], activation_fn: relu, output_activation: linear, weight_init: normal}
  CMA-ES with late arms:
    <<: *cmaes
    development: [{limb: arms, perceive: 0, control: 25_000, stochastic: false, reset: true}]
  NFAC(λ): &nfac
    <<: *learner
    algo: nfac
    learning_rate: 1e-4
    critic_learning_rate: 1e-3
    gae_lambda: 0.8
    critic_iterations: 5
    critic_steps: 1
    actor_steps: 1
    hold_other_states: true
    actor_rule: gae
    reset_critic: false
    critic_first: false
    error_clip: null
    n_steps: 1000
    trace: null
    off_policy: critic
    buffer_episodes: 25
  NFAC(λ) with late arms:
    <<: *nfac
    development: [{limb: arms, perceive: 10_000, control: 15_000, stochastic: false, reset: false}]
