# Three MinAtar games, at 96,000 steps each.
kind: benchmark
data:
  tasks:
    - MinAtar/Breakout-v1
    - MinAtar/SpaceInvaders-v1
    - MinAtar/Freeway-v1
  explorer: PersistentExplorer  # uniform actions cross Freeway about once in a prefill
task_switch:
  class_path: FixedBudget
  init_args: {max_steps: 72000}  # and 24,000 of prefill
