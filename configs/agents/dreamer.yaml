# DreamerV3, the default.
kind: agent
model: dreamer_lit.Dreamer
