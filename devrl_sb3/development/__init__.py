"""Developmental layers, and the schedules that open them."""
