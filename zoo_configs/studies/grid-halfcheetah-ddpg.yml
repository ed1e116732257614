title: "Section 6.4: when DDPG should perceive and control the ankles and knees"
description: >-
  The grid search for development points on HalfCheetah. Settings from annex A.10.
env: DevRL/HalfCheetah-v0
episodes: 30_000
seeds: 50
test_every: 1
measure: test_discounted_return
score: final
base: none

anchors:
  networks: &networks
    net_arch: [50, 25]
    activation_fn: leaky_relu
    output_activation: linear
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
    sigma: 1e-4
    epsilon: 0.1
    noise_correlation: 0
    max_grad_norm: 10  # From the author's program.
    policy_kwargs: *networks

runs:
  DDPG without development: &ddpg
    <<: *learner
    algo: thesis_ddpg
    learning_rate: 1e-2
    critic_learning_rate: 1e-3
    buffer_size: 1_000_000
    batch_size: 64
    tau: 1e-3
    gradient_steps: 1
    n_steps: 1
    error_clip: null
    learning_starts: 64
    random_warmup: false
    train_freq: 1
    policy_delay: 1
    target_policy_noise: 0
    saturation_penalty: 0
    invert_gradients: true
  DDPG:
    <<: *ddpg
    development:
      - {limb: ankles, stochastic: false, reset: false}
      - {limb: knees, stochastic: false, reset: false}
    grid:
      development.ankles.perceive: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.ankles.control: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.knees.perceive: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.knees.control: [0, 500, 1000, 1500, 2500, 4000, 10_000]
  DDPG with reset:
    <<: *ddpg
    development:
      - {limb: ankles, stochastic: false, reset: true}
      - {limb: knees, stochastic: false, reset: true}
    grid:
      development.ankles.perceive: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.ankles.control: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.knees.perceive: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.knees.control: [0, 500, 1000, 1500, 2500, 4000, 10_000]
