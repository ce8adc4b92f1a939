# Does the critic run away? chain4's first two tasks, with long dreams at a discount of 0.99.
out: ../results/long_dreams
seeds: [1, 2, 3, 4, 5]
config:
  - data: {tasks: [MiniGrid-DoorKey-5x5-v0, MiniGrid-SimpleCrossingS9N1-v0]}
    task_switch: {class_path: FixedBudget, init_args: {by_phase: [9600, 57600]}}
    model: {behaviour: {discount: 0.99, horizon: 12, starts: 80}}
arms:
  balanced_replay: [balanced_replay]
