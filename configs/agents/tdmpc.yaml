# TD-MPC on states: it plans through its model. It is the default on fully observed suites.
kind: agent
model: {class_path: dreamer_lit.TDMPC, init_args: {learner: {original: false}}}
