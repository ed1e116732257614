"""A user's package of algorithms."""

import rl_zoo3

from devrl_sb3 import CACLA


class Homemade(CACLA):
    pass


rl_zoo3.ALGOS["homemade"] = Homemade
