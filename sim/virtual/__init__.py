"""The pretend instruments, which hold the hidden truth. The controller reaches them only as a backend, by name."""
