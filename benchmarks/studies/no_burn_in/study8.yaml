# The default method and two controls on chain8, at the same environment steps, with no burn-in.
out: ../../results/no_burn_in/study8
seeds: [1, 2, 3]
config:
  - chain8
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000, 52800, 19200, 9600, 19200]}
    gauge: null
    data: {burn_in: 0, pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
arms:
  dream_rehearsal: [{rehearsal: {updates: 25, selection: BestOfSiblings}}]
  balanced_replay: [balanced_replay]
  plain_replay: [plain_replay]
