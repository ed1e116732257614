title: "Section 6.4: when NFAC(λ) should perceive and control the ankles and knees"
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
  NFAC(λ) without development: &nfac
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
  NFAC(λ):
    <<: *nfac
    development:
      - {limb: ankles, stochastic: false, reset: false}
      - {limb: knees, stochastic: false, reset: false}
    grid:
      development.ankles.perceive: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.ankles.control: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.knees.perceive: [0, 500, 1000, 1500, 2500, 4000, 10_000]
      development.knees.control: [0, 500, 1000, 1500, 2500, 4000, 10_000]
