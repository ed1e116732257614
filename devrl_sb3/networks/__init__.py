"""Networks as the learning rules see them, compiled or run by autograd."""
