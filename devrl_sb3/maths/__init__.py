"""The mathematics of the learning rules, as pure functions on arrays."""
