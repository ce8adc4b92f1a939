# TD-MPC alone, to 50,000 decisions. Tuned on seed 11.
out: ../results/drago/base
seeds: [1, 2]
config:
  - walker
  - naive_continual
  - data: {steps_per_round: 9500, pattern: {steps_per_update: 3}}
    task_switch: {max_steps: 47500}
    evaluation: {episodes: 2, fresh_episodes: 10}
arms:
  cartpole_swingup: [{data: {tasks: [DMC-Cartpole-swingup-v0]}}]
  walker_walk: [{data: {tasks: [DMC-Walker-walk-v0]}}]
