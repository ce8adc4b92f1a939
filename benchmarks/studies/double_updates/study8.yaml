# study8's steps and seeds, with twice the updates for every arm.
out: ../../results/double_updates/study8
seeds: [1, 2, 3]
config:
  - chain8
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000, 52800, 19200, 9600, 19200]}
    gauge: null
    data: {pattern: {steps_per_update: 16}, pretrain_updates: 200, prefill_updates: 200}
arms:
  dream_rehearsal: [dream_rehearsal]
  plain_replay: [plain_replay]
