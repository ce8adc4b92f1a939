# Two easy tasks, to see the whole thing work in a few minutes.
kind: benchmark
data:
  tasks: [MiniGrid-DoorKey-5x5-v0, MiniGrid-LavaGapS5-v0]
  steps_per_round: 3200
