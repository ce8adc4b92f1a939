# TD-MPC that keeps nothing from task to task.
kind: method
include: [naive_continual]
method: from_scratch
model:
  init_args: {keep_dynamics: false}
