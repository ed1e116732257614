title: "Figure 5.3: NFAC(0)-∂Q against four others on Acrobot"
description: >-
  The thesis finds that NFAC(0)-∂Q finds good policies early, and that NFAC(0)-V is as good. Settings from annex
  A.7. The thesis ran this on an older version of the environment, which it does not specify; here it runs on ours.
env: DevRL/Acrobot-v0
episodes: 30_000
seeds: {min: 10, max: 40}
first_seed: 5000
test_every: 1
measure: train_length
score: best
lower_is_better: true
base: none
margin: 5

claims:
  NFAC(0)-∂Q finds good policies earlier than DDPG: {run: NFAC(0)-∂Q, against: DDPG, at: 3000}
  NFAC(0)-∂Q finds good policies earlier than CACLA: {run: NFAC(0)-∂Q, against: CACLA, at: 3000}
  NFAC(0)-∂Q finds good policies earlier than CMA-ES: {run: NFAC(0)-∂Q, against: CMA-ES, at: 3000}
  NFAC(0)-V is as good: {run: NFAC(0)-∂Q, against: NFAC(0)-V, expect: no better}

anchors:
  networks: &networks
    net_arch: {pi: [5], vf: [50, 7]}
    activation_fn: leaky_relu
    output_activation: linear
    weight_init: normal
    optimizer_class: adam
    adam_beta1: 0
    adam_beta2: 0.999
    optimizer_kwargs: {betas: [0, 0.999], eps: 1e-8}
    normalize_actor_input: true
    normalize_critic_input: true
    input_decay: 0.999
    input_clip: null
    layer_norm: false
    n_critics: 1
  learner: &learner
    gamma: 0.9
    reward_scale: 1
    reward_clip: null
    exploration: gaussian
    sigma: 0.05
    epsilon: 0.1
    noise_correlation: 0
    max_grad_norm: 10  # From the author's program.
    policy_kwargs: *networks

runs:
  NFAC(0)-∂Q:
    <<: *learner
    algo: nfacq
    learning_rate: 0.1
    critic_learning_rate: 0.1
    actor_rule: gradient
    next_value: policy
    gae_lambda: 0
    trace: null
    buffer_episodes: 10
    buffer_size: 6000
    iterations: 10
    critic_iterations: 1
    critic_steps: 10
    actor_steps: 25
    reset_critic: true
    reset_actor: true
    invert_gradients: false
    n_draws: 10
    n_steps: 1000
  NFAC(0)-V:
    <<: *learner
    algo: nfac
    learning_rate: 0.1
    critic_learning_rate: 0.01
    gae_lambda: 0
    critic_iterations: 25
    critic_steps: 100
    actor_steps: 100
    hold_other_states: true
    actor_rule: gae
    reset_critic: true
    critic_first: false
    error_clip: null
    n_steps: 1000
    trace: null
    off_policy: critic
    buffer_episodes: 25
  DDPG:
    <<: *learner
    algo: thesis_ddpg
    learning_rate: 0.1
    critic_learning_rate: 0.1
    buffer_size: 1_000_000
    batch_size: 64
    tau: 1e-3
    gradient_steps: 8
    n_steps: 1
    error_clip: null
    learning_starts: 64
    random_warmup: false
    train_freq: 1
    policy_delay: 1
    target_policy_noise: 0
    saturation_penalty: 0
    invert_gradients: false
    # The annex has a linear output. With these rates and nothing to bound it, that overflows within a few episodes.
    policy_kwargs: {<<: *networks, output_activation: tanh}
  CACLA:
    <<: *learner
    algo: cacla
    learning_rate: 0.01
    critic_learning_rate: 0.01
    policy_kwargs: {<<: *networks, normalize_actor_input: false, normalize_critic_input: false}
  CMA-ES:
    algo: cmaes
    gamma: 0.9
    population_size: 14
    sigma: 0.3
    diagonal: false
    policy_kwargs: {net_arch: [5], activation_fn: leaky_relu, output_activation: linear, weight_init: normal}
