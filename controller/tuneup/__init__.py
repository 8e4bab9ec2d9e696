"""The tune-up: finds how an instrument and a standard depart from their files. See docs/how-it-works/tune-up.md."""
