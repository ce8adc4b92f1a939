# Rehearsal against balanced replay, at study4's steps. Run both arms on one machine:
# rounding differs between processors, so only then do a seed's two runs start alike.
out: ../../results/half_updates/same_machine
seeds: [51, 52, 53, 54, 55, 56, 57, 58]
config:
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000]}
    gauge: null
    data: {pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
arms:
  dream_rehearsal: [dream_rehearsal]
  balanced_replay: [balanced_replay]
