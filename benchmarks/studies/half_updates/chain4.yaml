# The default run, with half its updates. The committed runs had `--cpus 2` on an idle machine.
out: ../../results/half_updates/chain4
seeds: [1, 2, 3]
config:
  - data: {pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
arms:
  dream_rehearsal: [dream_rehearsal]
