# The default method and the paper's control on chain8, at the same environment steps.
out: ../results/study8
seeds: [1, 2, 3]
config:
  - ../settings_0.1.yaml
  - chain8
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000, 52800, 19200, 9600, 19200]}
    gauge: null
arms:
  dream_rehearsal: [dream_rehearsal]
  plain_replay: [plain_replay]
