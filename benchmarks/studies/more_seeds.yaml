# How often the default passes, at study4's budget, on seeds that nothing was tuned on.
out: ../results/more_seeds
seeds: [41, 42, 43, 44, 45, 46, 47, 48]
config:
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000]}
    gauge: null
arms:
  dream_rehearsal: [dream_rehearsal]
