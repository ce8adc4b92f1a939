# The dream-rehearsal paper's eight MiniGrid tasks.
kind: benchmark
data:
  tasks:
    - MiniGrid-DoorKey-5x5-v0
    - MiniGrid-SimpleCrossingS9N1-v0
    - MiniGrid-LavaGapS5-v0
    - MiniGrid-MultiRoom-N2-S4-v0
    - MiniGrid-LavaCrossingS9N1-v0
    - MiniGrid-DistShift2-v0
    - MiniGrid-DoorKey-6x6-v0
    - MiniGrid-Unlock-v0
