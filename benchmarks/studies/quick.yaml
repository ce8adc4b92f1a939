out: ../results/quick
seeds: [1]
arms:
  dream_rehearsal: [quick, dream_rehearsal]
