"""Trains the seeds that a plan asks for."""
