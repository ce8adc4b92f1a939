# study4's steps and seeds, with twice the updates for every arm.
out: ../../results/double_updates/study4
seeds: [1, 2, 3, 4, 5]
config:
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000]}
    gauge: null
    data: {pattern: {steps_per_update: 16}, pretrain_updates: 200, prefill_updates: 200}
arms:
  dream_rehearsal: [dream_rehearsal]
  balanced_replay: [balanced_replay]
  paper_rehearsal: [paper_rehearsal]
  plain_replay: [plain_replay]
  real_cloning: {config: [real_cloning], seeds: [1, 2, 3]}
  frozen_heads: {config: [frozen_heads], seeds: [1, 2, 3]}
  arrow: {config: [arrow], seeds: [1, 2, 3]}
  arrow_rehearsal: {config: [arrow_rehearsal], seeds: [1, 2, 3]}
