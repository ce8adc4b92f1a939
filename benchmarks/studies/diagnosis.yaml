# A setting that forgets: no rehearsal, and a replay that is never cleared but mostly samples the
# current task. The first two phases are long enough to learn, so that there is something to lose.
out: ../results/diagnosis
seeds: [1, 2, 3]
arms:
  recent_replay:
    - balanced_replay
    - data: {sampler: {current_share: 0.85}}
      task_switch:
        class_path: FixedBudget
        init_args: {by_phase: [28800, 72000, 14400, 19200]}
      gauge: null
      evaluation: {every: 2}
