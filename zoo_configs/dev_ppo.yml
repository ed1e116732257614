# DevPPO has PPO's settings on every environment, so that comparing the two measures development alone.
extends: ppo

# An entry written here is laid over PPO's. To lock the ankles at first, copy this file, remove the
# comment marks below, and pass the copy to --conf-file.
#
# DevRL/HalfCheetah-v0:
#   development:
#     - {limb: ankles, control: 1000}
