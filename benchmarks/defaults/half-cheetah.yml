title: Default settings on HalfCheetah-v5
env: HalfCheetah-v5
steps: 100_000
seeds: 5
test_every: 5
base: none
runs:
  NFAC: {algo: nfac}
  PeNFAC: {algo: penfac}
  CACLA: {algo: cacla}
  PPO: {algo: ppo}
