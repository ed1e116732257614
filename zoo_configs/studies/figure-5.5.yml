title: "Figure 5.5: the three critics of NFAC(0)-δQ"
description: >-
  The thesis finds them all poor, and the on-policy one least so. Settings from annex A.8.
env: DevRL/HalfCheetah-v0
episodes: 30_000
seeds: {min: 10, max: 60}
first_seed: 5000
test_every: 1
measure: test_discounted_return
score: final
base: none
margin: 20

claims:
  The on-policy critic beats that of π: {run: On-policy, against: Off-policy π}
  The on-policy critic beats that of μ: {run: On-policy, against: Off-policy μ}

anchors:
  networks: &networks
    net_arch: [50, 25]
    activation_fn: relu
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
  On-policy: &sign
    <<: *learner
    algo: nfacq
    learning_rate: 1e-3
    critic_learning_rate: 1e-3
    actor_rule: sign
    next_value: taken
    gae_lambda: 0
    trace: null
    buffer_episodes: 1
    buffer_size: null
    iterations: 1
    critic_iterations: 20
    critic_steps: 1
    actor_steps: 1
    reset_critic: false
    reset_actor: false
    invert_gradients: false
    n_draws: 10
    n_steps: 1000
  Off-policy π:
    <<: *sign
    next_value: policy
  Off-policy μ:
    <<: *sign
    next_value: mean
