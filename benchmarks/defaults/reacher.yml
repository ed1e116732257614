title: Default settings on Reacher-v5
env: Reacher-v5
steps: 100_000
seeds: 5
test_every: 10
base: none
runs:
  NFAC: {algo: nfac}
  PeNFAC: {algo: penfac}
  CACLA: {algo: cacla}
  PPO: {algo: ppo}
