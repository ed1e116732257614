"""What a study asks for: from its file to a plan, and from a run's recipe to its model and environments."""
