# The default on tasks with a known best return. Each has enough fresh episodes for a standard
# error of at most 1.5% of that return.
out: ../results/optimum
seeds: [7, 8, 9]
config:
  - task_switch: {max_steps: 9600}
arms:
  Risk: [{data: {tasks: [Optimum-Risk-v0]}, evaluation: {fresh_episodes: 2000}}]
  Lottery: [{data: {tasks: [Optimum-Lottery-v0]}, evaluation: {fresh_episodes: 12000}}]
  Jackpot: [{data: {tasks: [Optimum-Jackpot-v0]}, evaluation: {fresh_episodes: 40000}}]
  Patience: [{data: {tasks: [Optimum-Patience-v0]}}]
