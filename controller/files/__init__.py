"""Tables, figures and safe writing."""
