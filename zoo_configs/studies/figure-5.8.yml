title: "Figures 5.8 and 5.9: off-policy traces in NFAC(λ)-∂Q"
description: >-
  The thesis finds no clear gain over one step, and that importance sampling is worst. Figure 5.8 is against
  episodes, and figure 5.9 against steps. Settings from annex A.9, with λ = 0.6.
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
  Tree backup brings no clear gain: {run: Tree backup, against: One step, expect: no better}
  Q(λ) brings no clear gain: {run: Q(λ), against: One step, expect: no better}
  Retrace brings no clear gain: {run: Retrace, against: One step, expect: no better}
  L2 distance brings no clear gain: {run: L2 distance, against: One step, expect: no better}
  Importance sampling is worse than no trace: {run: Importance sampling, against: One step, expect: worse}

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
    normalize_actor_input: true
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
  One step: &one_step
    <<: *learner
    algo: nfacq
    learning_rate: 1e-5
    critic_learning_rate: 1e-3
    actor_rule: gradient
    next_value: mean
    gae_lambda: 0
    trace: null
    buffer_episodes: 10
    buffer_size: null
    iterations: 1
    critic_iterations: 10
    critic_steps: 1
    actor_steps: 1
    reset_critic: false
    reset_actor: false
    invert_gradients: false
    n_draws: 10
    n_steps: 1000
    reward_scale: 10
    reward_clip: null
  Importance sampling:
    <<: *one_step
    gae_lambda: 0.6
    trace: importance_sampling
  Tree backup:
    <<: *one_step
    gae_lambda: 0.6
    trace: tree_backup
  Q(λ):
    <<: *one_step
    gae_lambda: 0.6
    trace: q_lambda
  Retrace:
    <<: *one_step
    gae_lambda: 0.6
    trace: retrace
  L2 distance:
    <<: *one_step
    gae_lambda: 0.6
    trace: l2_distance
