title: "Figure 4.5: NFAC(0) and CACLA on Acrobot"
description: >-
  The thesis finds that NFAC needs fewer episodes. Settings from annex A.4. The thesis ran this on an older version
  of the environment, which it does not specify; here it runs on ours.
env: DevRL/Acrobot-v0
episodes: 30_000
seeds: 150
test_every: 1
measure: train_length
score: best
lower_is_better: true
env_kwargs: {frame_skip: 35}
base: none

anchors:
  networks: &networks
    net_arch: {pi: [5], vf: [10]}
    activation_fn: lecun_tanh
    output_activation: tanh
    weight_init: fan_in
    optimizer_class: sgd
    adam_beta1: 0
    adam_beta2: 0.999
    optimizer_kwargs: {}
    normalize_actor_input: false
    normalize_critic_input: false
    input_decay: 0.999
    input_clip: null
    layer_norm: false
    n_critics: 1
  learner: &learner
    gamma: 0.6
    reward_scale: 1
    reward_clip: null
    exploration: epsilon_greedy
    sigma: 0.1
    epsilon: 0.1
    noise_correlation: 0
    max_grad_norm: null
    policy_kwargs: *networks

runs:
  NFAC(0):
    <<: *learner
    algo: nfac
    learning_rate: 0.1
    critic_learning_rate: 0.1
    gae_lambda: 0
    critic_iterations: 20
    critic_steps: 1
    actor_steps: 1
    actor_rule: gae
    reset_critic: false
    critic_first: false
    error_clip: null
    n_steps: 1000
    trace: null
    off_policy: critic
    buffer_episodes: 25
    policy_kwargs:
      <<: *networks
      net_arch: {pi: [5], vf: [25]}
      optimizer_class: rprop
      optimizer_kwargs: {etas: [0.5, 1.2], step_sizes: [0, 50]}
  CACLA:
    <<: *learner
    algo: cacla
    learning_rate: 0.003
    critic_learning_rate: 0.0015
