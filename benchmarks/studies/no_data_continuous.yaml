# Two dm_control tasks with different bodies.
out: ../results/no_data/continuous
seeds: [1]
config:
  - data: {tasks: [DMC-Walker-walk-v0, DMC-Reacher-easy-v0]}
    task_switch: {max_steps: 20000}
    evaluation: {episodes: 8, fresh_episodes: 20, unreached_episodes: 1}
arms:
  generated_rehearsal: [generated_rehearsal]
