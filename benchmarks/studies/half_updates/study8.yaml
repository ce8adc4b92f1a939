# The default method, ARROW and two controls on chain8, at study8's steps and half its updates.
out: ../../results/half_updates/study8
seeds: [1, 2, 3]
config:
  - chain8
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000, 52800, 19200, 9600, 19200]}
    gauge: null
    data: {pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
arms:
  dream_rehearsal: [dream_rehearsal]
  one_actor_rehearsal: [{rehearsal: {updates: 25, selection: BestOfSiblings}}]
  balanced_replay: [balanced_replay]
  plain_replay: [plain_replay]
  arrow: [arrow]
  arrow_rehearsal: [arrow_rehearsal]
