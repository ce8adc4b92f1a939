# The defaults with a quarter of the world model's learning rate, and Adam's usual betas.
out: ../results/chain4_lower_rate
seeds: [1, 2, 3]
arms:
  dream_rehearsal:
    - dream_rehearsal
    - model: {world: {learning_rate: 2.0e-3, adam_betas: [0.9, 0.999]}}
