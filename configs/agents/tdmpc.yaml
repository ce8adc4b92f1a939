# TD-MPC on states: it plans through its model.
kind: agent
model: dreamer_lit.TDMPC
