title: "Section 6.4: when NFAC(λ) should perceive and control the arms"
description: >-
  The grid search for development points on Humanoid. Settings from annex A.10.
env: DevRL/Humanoid-v0
episodes: 200_000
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
  NFAC(λ):
    <<: *nfac
    development: [{limb: arms, stochastic: false, reset: false}]
    grid:
      development.arms.perceive: [0, 5000, 10_000, 15_000, 25_000, 50_000]
      development.arms.control: [0, 5000, 10_000, 15_000, 25_000, 50_000]
