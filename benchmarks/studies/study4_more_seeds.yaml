# study4's two best arms on ten new seeds and one kind of processor, since five cannot tell them apart.
out: ../results/study4_more_seeds
seeds: [21, 22, 23, 24, 25, 26, 27, 28, 29, 30]
config:
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000]}
    gauge: null
arms:
  dream_rehearsal: [dream_rehearsal]
  balanced_replay: [balanced_replay]
