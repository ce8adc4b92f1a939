"""Ways to keep old tasks or to explore, each with its own parts."""
