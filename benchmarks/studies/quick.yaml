out: ../results/quick
seeds: [1]
arms:
  dream_rehearsal: [quick, {model: {world: {learning_rate: 2.0e-3, adam_betas: [0.9, 0.999]}}}]
