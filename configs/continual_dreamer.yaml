# Continual-Dreamer's three tasks, at a fifth of its steps. It sees pixels, and this sees symbols.
kind: benchmark
data:
  tasks:
    - {id: MiniGrid-DoorKey-8x8-v0, time_limit: 100}
    - {id: MiniGrid-LavaCrossingS9N1-v0, time_limit: 100}
    - {id: MiniGrid-SimpleCrossingS9N1-v0, time_limit: 100}
task_switch:
  class_path: FixedBudget
  init_args: {max_steps: 124800}  # and 24,000 of prefill
