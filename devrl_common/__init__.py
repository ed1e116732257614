"""What the environments and the learners both need, so that neither has to import the other."""
