"""RL Zoo configurations and study files, shipped as package data."""
