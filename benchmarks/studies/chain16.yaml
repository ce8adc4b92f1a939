# Sixteen tasks. Each has 24,000 steps of prefill, and then a budget in which it is learned alone.
out: ../results/chain16
seeds: [1, 2]
config:
  - shared/dreamer_0_2.yaml
  - chain16
  - task_switch:
      class_path: FixedBudget
      init_args:
        by_phase: [9600, 38400, 4800, 14400, 43200, 9600, 14400, 24000, 4800, 4800, 14400, 4800, 9600, 28800, 9600, 14400]
    evaluation: {unreached_episodes: 1}
arms:
  no_replay: {config: [no_replay], seeds: [1]}
  balanced_replay: [balanced_replay]
  dream_rehearsal: [dream_rehearsal]
  generated_rehearsal: [generated_rehearsal]
  # The ceiling: each task alone, for the steps that it has in the chain.
  DoorKey-5x5: {config: [balanced_replay, {data: {tasks: [MiniGrid-DoorKey-5x5-v0]}, task_switch: {by_phase: [9600]}}], seeds: [1]}
  SimpleCrossingS9N1: {config: [balanced_replay, {data: {tasks: [MiniGrid-SimpleCrossingS9N1-v0]}, task_switch: {by_phase: [38400]}}], seeds: [1]}
  LavaGapS5: {config: [balanced_replay, {data: {tasks: [MiniGrid-LavaGapS5-v0]}, task_switch: {by_phase: [4800]}}], seeds: [1]}
  MultiRoom-N2-S4: {config: [balanced_replay, {data: {tasks: [MiniGrid-MultiRoom-N2-S4-v0]}, task_switch: {by_phase: [14400]}}], seeds: [1]}
  LavaCrossingS9N1: {config: [balanced_replay, {data: {tasks: [MiniGrid-LavaCrossingS9N1-v0]}, task_switch: {by_phase: [43200]}}], seeds: [1]}
  DistShift2: {config: [balanced_replay, {data: {tasks: [MiniGrid-DistShift2-v0]}, task_switch: {by_phase: [9600]}}], seeds: [1]}
  DoorKey-6x6: {config: [balanced_replay, {data: {tasks: [MiniGrid-DoorKey-6x6-v0]}, task_switch: {by_phase: [14400]}}], seeds: [1]}
  Unlock: {config: [balanced_replay, {data: {tasks: [MiniGrid-Unlock-v0]}, task_switch: {by_phase: [24000]}}], seeds: [1]}
  OpenRedDoor: {config: [balanced_replay, {data: {tasks: [{id: BabyAI-OpenRedDoor-v0, bar: 0.6}]}, task_switch: {by_phase: [4800]}}], seeds: [1]}
  Empty-Random-6x6: {config: [balanced_replay, {data: {tasks: [MiniGrid-Empty-Random-6x6-v0]}, task_switch: {by_phase: [4800]}}], seeds: [1]}
  KeyCorridorS3R1: {config: [balanced_replay, {data: {tasks: [MiniGrid-KeyCorridorS3R1-v0]}, task_switch: {by_phase: [14400]}}], seeds: [1]}
  GoToObjS6: {config: [balanced_replay, {data: {tasks: [{id: BabyAI-GoToObjS6-v1, bar: 0.6}]}, task_switch: {by_phase: [4800]}}], seeds: [1]}
  LavaGapS7: {config: [balanced_replay, {data: {tasks: [MiniGrid-LavaGapS7-v0]}, task_switch: {by_phase: [9600]}}], seeds: [1]}
  RedBlueDoors-6x6: {config: [balanced_replay, {data: {tasks: [MiniGrid-RedBlueDoors-6x6-v0]}, task_switch: {by_phase: [28800]}}], seeds: [1]}
  OneRoomS8: {config: [balanced_replay, {data: {tasks: [{id: BabyAI-OneRoomS8-v0, bar: 0.6}]}, task_switch: {by_phase: [9600]}}], seeds: [1]}
  GoToLocalS5N2: {config: [balanced_replay, {data: {tasks: [{id: BabyAI-GoToLocalS5N2-v0, bar: 0.6}]}, task_switch: {by_phase: [14400]}}], seeds: [1]}
