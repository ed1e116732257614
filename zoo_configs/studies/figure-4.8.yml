title: "Figure 4.8: the best on-policy learners"
description: >-
  The thesis finds that NFAC(λ) is best, and that the A3C actor hurts. Settings from annex A.6.
env: DevRL/HalfCheetah-v0
episodes: 30_000
seeds: {min: 10, max: 100}
first_seed: 5000
test_every: 1
measure: test_discounted_return
score: best
base: none
margin: 20

claims:
  NFAC(λ) beats CACLA: {run: NFAC(λ), against: CACLA}
  NFAC(λ) beats CMA-ES: {run: NFAC(λ), against: CMA-ES}
  The A3C actor hurts: {run: NFAC(λ) with the A3C actor, against: NFAC(λ), expect: worse}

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
  NFAC(λ): &nfac
    <<: *learner
    algo: nfac
    learning_rate: 1e-3
    critic_learning_rate: 1e-3
    gae_lambda: 0.6
    critic_iterations: 15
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
  NFAC(λ) with the A3C actor:
    <<: *nfac
    actor_rule: a3c
  CACLA:
    <<: *learner
    algo: cacla
    learning_rate: 1e-4
    critic_learning_rate: 1e-3
  CMA-ES:
    algo: cmaes
    gamma: 0.99
    population_size: 25
    sigma: 0.3
    diagonal: false
    policy_kwargs: {net_arch: [50, 25], activation_fn: leaky_relu, output_activation: tanh, weight_init: normal}
