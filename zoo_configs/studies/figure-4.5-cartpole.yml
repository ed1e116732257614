title: "Figure 4.5: NFAC(0) and CACLA on CartPole"
description: >-
  The thesis finds that NFAC needs fewer episodes. Settings from annex A.4, and from the author's program.
env: DevRL/EarlyCartPole-v0
episodes: 3000
seeds: 150
first_seed: 5000
test_every: 100  # The figure plots training episodes.
measure: train_length
score: best
base: none

claims:
  NFAC lasts 500 steps in fewer episodes:
    {run: NFAC(0), against: CACLA, score: until_threshold, threshold: 500, margin: 150}

anchors:
  networks: &networks
    net_arch: {pi: [5], vf: [10]}
    activation_fn: lecun_tanh
    output_activation: tanh
    weight_init: wide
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
    gamma: 0.95
    reward_scale: 1
    reward_clip: null
    exploration: gaussian
    sigma: 0.3  # A guess, from his CACLA example. The annex says 0.1.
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
    # Guesses. The author's library fitted until its error stopped falling.
    critic_iterations: 10
    critic_steps: 10
    actor_steps: 50
    hold_other_states: false  # A guess: his example settings leave them out, and his paper holds them.
    actor_rule: gae
    reset_critic: true  # A guess.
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
      optimizer_kwargs: {etas: [0.5, 1.2], step_sizes: [1e-4, 50]}
  CACLA:
    <<: *learner
    algo: cacla
    learning_rate: 0.006
    critic_learning_rate: 0.0015
