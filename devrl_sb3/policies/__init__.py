"""Policies. Saved models name these modules and classes, so none may move."""
