# Does a world model that learns over longer sequences keep SimpleCrossing better? The rows in a
# batch and the steps are study4's. These are tuning seeds.
out: ../../results/half_updates/long_sequences
seeds: [61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72]
config:
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000]}
    gauge: null
    data: {pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
arms:
  dream_rehearsal: [dream_rehearsal]
  long_sequences:
    - dream_rehearsal
    - data: {batch_size: 12, sequence_length: 28}
