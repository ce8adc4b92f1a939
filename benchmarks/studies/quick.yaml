out: ../results/quick
seeds: [1]
config: [shared/dreamer_0_2.yaml]
arms:
  dream_rehearsal: [quick, dream_rehearsal]
