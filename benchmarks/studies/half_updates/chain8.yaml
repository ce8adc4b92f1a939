# The default run on eight tasks, with half its updates.
# The committed run had `--cpus 2` on an idle machine.
out: ../../results/half_updates/chain8
seeds: [1]
config:
  - chain8
  - data: {pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
arms:
  dream_rehearsal: [dream_rehearsal]
