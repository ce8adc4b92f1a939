# Never-cleared replay with no rehearsal and no task balance. The first two phases are long enough
# to learn their tasks, so that there is something to forget.
out: ../results/diagnosis
seeds: [1, 2, 3]
config:
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [28800, 96000, 19200, 24000]}
    gauge: null
    evaluation: {every: 2}
arms:
  uniform_replay:
    - balanced_replay
    - data: {sampler: UniformSampler}
