# Continual World's ten tasks, for 200,000 steps each. About two and a half core-hours.
out: ../../results/cw10_long
seeds: [1]
config: [cw10, {task_switch: {max_steps: 97600}}]
arms:
  task_heads: [task_heads]
