"""A function for each command, which Python and the command line both call.

Each imports what it needs when it runs, so that start-up stays short. Its docstring's first paragraph is its help.
"""
