"""Families of environments that need more than `gymnasium.make`."""
