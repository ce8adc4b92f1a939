# Does the actor forget under unbounded replay, and does rehearsal cure it? chain4, with long dreams.
out: ../results/forgetting
seeds: [1, 2, 3, 4, 5]
config:
  - shared/dreamer_0_2.yaml
  - task_switch: {class_path: FixedBudget, init_args: {by_phase: [9600, 57600, 4800, 19200]}}
    model: {behaviour: {discount: 0.99, horizon: 12, starts: 80}}
    probe: Probe
arms:
  no_replay: {config: [no_replay], seeds: [1]}
  plain_replay: [plain_replay]
  paper_rehearsal: [paper_rehearsal]
  balanced_replay: [balanced_replay]
  dream_rehearsal: [dream_rehearsal]
  # The ceiling: each task alone, for the steps that it has in the chain.
  DoorKey: {config: [balanced_replay, {data: {tasks: [MiniGrid-DoorKey-5x5-v0]}, task_switch: {by_phase: [9600]}}], seeds: [1]}
  SimpleCrossing: {config: [balanced_replay, {data: {tasks: [MiniGrid-SimpleCrossingS9N1-v0]}, task_switch: {by_phase: [57600]}}], seeds: [1]}
  LavaGap: {config: [balanced_replay, {data: {tasks: [MiniGrid-LavaGapS5-v0]}, task_switch: {by_phase: [4800]}}], seeds: [1]}
  MultiRoom: {config: [balanced_replay, {data: {tasks: [MiniGrid-MultiRoom-N2-S4-v0]}, task_switch: {by_phase: [19200]}}], seeds: [1]}
