# The default run. The committed runs had `--cpus 2` on an idle machine.
out: ../results/chain4
seeds: [1, 2, 3]
arms:
  dream_rehearsal: [dream_rehearsal]
