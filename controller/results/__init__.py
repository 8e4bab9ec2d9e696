"""What a command gives back, as numbers and in words."""
