# The default run.
out: ../results/chain4
seeds: [1, 2, 3]
arms:
  dream_rehearsal: [dream_rehearsal]
