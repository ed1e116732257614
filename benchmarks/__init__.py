"""Measurements of speed, memory and learning. Each module is a command: `python -m benchmarks.speed`."""
