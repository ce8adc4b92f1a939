# The default run on eight tasks. The committed run had `--cpus 2` on an idle machine.
out: ../results/chain8
seeds: [1]
config: [chain8]
arms:
  dream_rehearsal: [dream_rehearsal]
