# Two dm_control tasks with different bodies.
out: ../results/no_data/continuous
seeds: [2, 3]
config:
  - shared/dreamer_0_2.yaml
  - dreamer
  - data: {tasks: [DMC-Walker-walk-v0, DMC-Reacher-easy-v0]}
    task_switch: {max_steps: 20000}
    evaluation: {episodes: 8, fresh_episodes: 20, unreached_episodes: 1}
arms:
  generated_rehearsal: [generated_rehearsal]
  balanced_replay: {config: [balanced_replay], seeds: [2]}
  no_replay: {config: [no_replay], seeds: [2]}
