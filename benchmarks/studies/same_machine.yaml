# Rehearsal against balanced replay, at study4's budget. Run both arms on one machine:
# rounding differs between processors, so only then do a seed's two runs start alike.
out: ../results/same_machine
seeds: [51, 52, 53, 54, 55, 56, 57, 58]
config:
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000]}
    gauge: null
arms:
  dream_rehearsal: [dream_rehearsal]
  balanced_replay: [balanced_replay]
