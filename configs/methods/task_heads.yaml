# New heads for each task, kept under its label, on one world model that replays every task.
kind: method
method: task_heads
rehearsal: null
frozen_heads: HeadsByTask
data:
  task_label: true
  sampler: {class_path: BalancedSampler, init_args: {current_share: 1.0}}
