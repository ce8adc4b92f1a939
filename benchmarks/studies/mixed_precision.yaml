# Does the default run learn in mixed precision? `chain4` has the same seeds in fp32.
out: ../results/mixed_precision
seeds: [1, 2, 3]
arms:
  bf16: [dream_rehearsal, {trainer: {precision: bf16-mixed}}]
