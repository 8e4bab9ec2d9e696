"""Laboratory recordings: reading them, fitting their lines, and making samples of them."""
