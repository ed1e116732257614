title: Automatic development against a fixed point
description: >-
  PeNFAC with its defaults, for a fifth of the thesis's 30,000 episodes. The fixed point is a fifth of its 4,000.
env: DevRL/HalfCheetah-v0
episodes: 6000
seeds: 10
first_seed: 30
test_every: 10
base: none
runs:
  No development: {algo: penfac}
  Fixed point: {algo: penfac, development: [{limb: ankles, control: 800}]}
  Automatic point: {algo: penfac, development: [{limb: ankles, control: auto}]}
