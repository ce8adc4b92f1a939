# study4's dream_rehearsal again, on the processor that ran these seeds of its other arms.
# Rounding differs between processors, and that alone sends a seed down another path.
out: ../../results/no_burn_in/repeat
seeds: [2, 3, 4, 5]
config:
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000]}
    gauge: null
    data: {burn_in: 0, pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
arms:
  dream_rehearsal_repeat: [{rehearsal: {updates: 25, selection: BestOfSiblings}}]
