# Does the default run learn in mixed precision? `chain4` has the same seeds in fp32.
out: ../../results/half_updates/mixed_precision
seeds: [1, 2, 3]
config:
  - data: {pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
arms:
  bf16: [dream_rehearsal, {trainer: {precision: bf16-mixed}}]
