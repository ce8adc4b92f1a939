# study8's default method without its rehearsal: do more tasks give rehearsal something to add?
out: ../results/study8_balanced
seeds: [1, 2, 3]
config:
  - chain8
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000, 52800, 19200, 9600, 19200]}
    gauge: null
arms:
  balanced_replay: [balanced_replay]
