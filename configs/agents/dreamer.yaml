# DreamerV3, the default wherever TD-MPC is not.
kind: agent
model: dreamer_lit.Dreamer
