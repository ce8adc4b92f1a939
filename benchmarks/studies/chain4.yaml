# The default switching rule, with no burn-in. The committed runs had `--cpus 2` on an idle machine.
out: ../results/chain4
seeds: [1, 2, 3]
arms:
  dream_rehearsal: [dream_rehearsal, {rehearsal: {anchored_share: 0.5}, data: {burn_in: 0}}]
