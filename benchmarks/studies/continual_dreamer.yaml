# Continual-Dreamer's chain, for 62,400 steps a task.
out: ../results/continual_dreamer
seeds: [1, 2]
config: [shared/dreamer_0_2.yaml, continual_dreamer]
arms:
  no_replay: {config: [no_replay], seeds: [1]}
  balanced_replay: [balanced_replay]
  arrow: [arrow]
  # The ceiling: each task alone.
  DoorKey: {config: [{data: {tasks: [{id: MiniGrid-DoorKey-8x8-v0, time_limit: 100}]}}], seeds: [1]}
  LavaCrossing: {config: [{data: {tasks: [{id: MiniGrid-LavaCrossingS9N1-v0, time_limit: 100}]}}], seeds: [1]}
  SimpleCrossing: {config: [{data: {tasks: [{id: MiniGrid-SimpleCrossingS9N1-v0, time_limit: 100}]}}], seeds: [1]}
