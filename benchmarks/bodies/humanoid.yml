title: Our learners on Humanoid
env: DevRL/Humanoid-v0
steps: 300_000
seeds: 10
test_every: 10
runs:
  PeNFAC: {algo: penfac}
