title: Default settings on Pendulum-v1
env: Pendulum-v1
steps: 100_000
seeds: 5
test_every: 2
base: none
runs:
  NFAC: {algo: nfac}
  PeNFAC: {algo: penfac}
  CACLA: {algo: cacla}
  PPO: {algo: ppo}
