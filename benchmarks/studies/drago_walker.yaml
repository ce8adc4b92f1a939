# The walker's four tasks in turn, at 12,500 decisions each.
out: ../results/drago/walker
seeds: [1, 2]
config:
  - walker
  - data: {pattern: {steps_per_update: 4}}
    task_switch: {max_steps: 10000}
    evaluation: {episodes: 2, fresh_episodes: 2, unreached_episodes: 1}
arms:
  drago: [drago]
  naive_continual: [naive_continual]
