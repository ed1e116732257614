title: "Figure 5.10: the final comparison"
description: >-
  The thesis finds that NFAC(λ) beats DDPG and NFAC(0)-∂Q. Settings from annex A.9.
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
  NFAC(λ) beats DDPG: {run: NFAC(λ), against: DDPG}
  NFAC(λ) beats NFAC(0)-∂Q: {run: NFAC(λ), against: NFAC(0)-∂Q}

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
  NFAC(λ):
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
  DDPG:
    <<: *learner
    algo: thesis_ddpg
    learning_rate: 1e-4
    critic_learning_rate: 1e-3
    buffer_size: 1_000_000
    batch_size: 32
    tau: 0.01
    gradient_steps: 1
    n_steps: 1
    error_clip: null
    learning_starts: 32
    random_warmup: false
    train_freq: 1
    policy_delay: 1
    target_policy_noise: 0
    saturation_penalty: 0
    invert_gradients: false
  NFAC(0)-∂Q:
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
  CACLA:
    <<: *learner
    algo: cacla
    learning_rate: 1e-4
    critic_learning_rate: 1e-3
    policy_kwargs: {<<: *networks, normalize_actor_input: false}
