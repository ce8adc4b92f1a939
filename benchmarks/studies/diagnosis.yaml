# The paper's control, with long later phases in which the first task can be lost.
out: ../results/diagnosis
seeds: [1, 2, 3]
arms:
  plain_replay:
    - plain_replay
    - task_switch:
        class_path: FixedBudget
        init_args: {by_phase: [19200, 38400, 24000, 28800]}
      gauge: null
      evaluation: {every: 3}
