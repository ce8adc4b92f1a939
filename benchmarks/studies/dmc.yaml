# The default on six dm_control tasks from states, for 50,000 decisions of two frames each.
out: ../results/dmc
seeds: [1, 2, 3]
config:
  - task_switch: {max_steps: 47600}  # and 2,400 of prefill
    evaluation: {episodes: 2, fresh_episodes: 20}
arms:
  cheetah-run: [{data: {tasks: [{id: DMC-Cheetah-run-v0, action_repeat: 2}]}}]
  finger-spin: [{data: {tasks: [DMC-Finger-spin-v0]}}]
  reacher-easy: [{data: {tasks: [DMC-Reacher-easy-v0]}}]
  cup-catch: [{data: {tasks: [DMC-Ball_in_cup-catch-v0]}}]
  cartpole-swingup: [{data: {tasks: [DMC-Cartpole-swingup-v0]}}]
  walker-walk: [{data: {tasks: [DMC-Walker-walk-v0]}}]
