# Retention against rows kept, on chain4. A run has 163,200 steps.
out: ../results/memory
seeds: [2, 3, 4]
config:
  - shared/dreamer_0_2.yaml
  - task_switch: {class_path: FixedBudget, init_args: {by_phase: [9600, 38400, 4800, 14400]}}
arms:
  no_replay: {config: [no_replay], seeds: [2]}
  generated_rehearsal: [generated_rehearsal]
  fifo_1: [fifo, &one_percent {data: {retention: {capacity: 1664}}}]
  arrow_1: [arrow, *one_percent]
  arrow_rehearsal_1: [arrow_rehearsal, *one_percent]
  fifo_10: [fifo, &ten_percent {data: {retention: {capacity: 16384}}}]
  arrow_10: [arrow, *ten_percent]
  arrow_rehearsal_10: [arrow_rehearsal, *ten_percent]
  # With room for every row, a FIFO and ARROW's two buffers are both plain replay.
  plain_replay: [plain_replay]
  plain_rehearsal: [plain_replay, {rehearsal: BoundaryFreeRehearsal}]
  # The ceiling: each task alone, for the steps that it has in the chain.
  DoorKey: {config: [balanced_replay, {data: {tasks: [MiniGrid-DoorKey-5x5-v0]}, task_switch: {by_phase: [9600]}}], seeds: [2]}
  SimpleCrossing: {config: [balanced_replay, {data: {tasks: [MiniGrid-SimpleCrossingS9N1-v0]}, task_switch: {by_phase: [38400]}}], seeds: [2]}
  LavaGap: {config: [balanced_replay, {data: {tasks: [MiniGrid-LavaGapS5-v0]}, task_switch: {by_phase: [4800]}}], seeds: [2]}
  MultiRoom: {config: [balanced_replay, {data: {tasks: [MiniGrid-MultiRoom-N2-S4-v0]}, task_switch: {by_phase: [14400]}}], seeds: [2]}
