"""One module for each learning rule, and the loop that they share."""
