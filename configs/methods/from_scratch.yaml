# naive_continual, but nothing is kept from task to task.
kind: method
include: [naive_continual]
method: from_scratch
with:
  Agent:
    reset: {class_path: Reset, init_args: {parts: [world_model, behaviour]}}
