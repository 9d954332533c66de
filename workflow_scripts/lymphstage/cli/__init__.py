"""The commands, and the jobs that rules call."""
