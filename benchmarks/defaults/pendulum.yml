title: Default settings on Pendulum-v1
env: Pendulum-v1
steps: 20_000
seeds: 10
first_seed: 3000
test_every: 2
base: none
runs:
  LeanTD3: {algo: lean_td3}
  NFAC: {algo: nfac, steps: 200_000}
  PeNFAC: {algo: penfac, steps: 200_000}
  CACLA: {algo: cacla, steps: 200_000}
  NFAC with its Zoo entry: {algo: nfac, base: zoo, steps: 200_000}
  PeNFAC with its Zoo entry: {algo: penfac, base: zoo, steps: 200_000}
