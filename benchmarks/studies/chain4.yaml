# The defaults, as `dreamer-lit fit` runs them.
out: ../results/chain4
seeds: [1, 2, 3]
arms:
  dream_rehearsal: [dream_rehearsal]
