# Continual-Dreamer's three tasks, at a twelfth of its steps. It sees pixels, and this sees symbols.
kind: benchmark
data:
  tasks:
    - {id: MiniGrid-DoorKey-8x8-v0, time_limit: 100}
    - {id: MiniGrid-LavaCrossingS9N1-v0, time_limit: 100}
    - {id: MiniGrid-SimpleCrossingS9N1-v0, time_limit: 100}
  explorer: DiscoveryExplorer  # the default one does not find DoorKey's reward
task_switch:
  class_path: FixedBudget
  init_args: {max_steps: 38400}  # and 24,000 of prefill
