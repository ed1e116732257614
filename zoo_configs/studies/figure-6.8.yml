title: "Figure 6.8: NFAC(λ) with developmental layers"
description: >-
  The thesis finds that learning is slower before the ankles are controlled, and better after. Settings from annexes
  A.5 and A.10.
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
  With earlier ankles it is slower until they open:
    {run: Earlier ankles, against: No development, expect: worse, at: 4000}
  With later ankles it is slower until they open:
    {run: Later ankles, against: No development, expect: worse, at: 10_000}
  With earlier ankles it ends better: {run: Earlier ankles, against: No development}
  With later ankles it ends better: {run: Later ankles, against: No development}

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
  No development: &nfac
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
  Earlier ankles:
    <<: *nfac
    development: [{limb: ankles, perceive: 0, control: 4000, stochastic: false, reset: false}]
  Later ankles:
    <<: *nfac
    development: [{limb: ankles, perceive: 0, control: 10_000, stochastic: false, reset: false}]
