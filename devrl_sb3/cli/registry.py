"""RL Zoo's tables and our configurations, from Python."""

from devrl_sb3.config.entries import zoo_settings
from devrl_sb3.config.registry import register

__all__ = ["register", "zoo_settings"]
