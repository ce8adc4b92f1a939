# Continual World's ten tasks, for 100,000 steps each.
out: ../results/cw10
seeds: [1]
config: [cw10]
arms:
  task_heads: [task_heads]
