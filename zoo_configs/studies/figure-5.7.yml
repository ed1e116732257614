title: "Figure 5.7: off-policy traces in the critic of NFAC(λ)-V"
description: >-
  The thesis finds no clear gain over learning on-policy. Settings from annex A.5, with a memory of 25 episodes.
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
  Importance sampling brings no clear gain: {run: Importance sampling, against: On-policy, expect: no better}
  Tree backup brings no clear gain: {run: Tree backup, against: On-policy, expect: no better}
  Q(λ) brings no clear gain: {run: Q(λ), against: On-policy, expect: no better}
  Retrace brings no clear gain: {run: Retrace, against: On-policy, expect: no better}
  L2 distance brings no clear gain: {run: L2 distance, against: On-policy, expect: no better}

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
  On-policy: &nfac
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
  Importance sampling:
    <<: *nfac
    trace: importance_sampling
    off_policy: critic
  Tree backup:
    <<: *nfac
    trace: tree_backup
    off_policy: critic
  Q(λ):
    <<: *nfac
    trace: q_lambda
    off_policy: critic
  Retrace:
    <<: *nfac
    trace: retrace
    off_policy: critic
  L2 distance:
    <<: *nfac
    trace: l2_distance
    off_policy: critic
