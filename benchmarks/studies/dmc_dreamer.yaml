# Dreamer on six dm_control tasks from states, for 50,000 decisions of two frames each.
out: ../results/dmc_dreamer
seeds: [1, 2, 3]
config:
  - shared/dreamer_0_2.yaml
  - dreamer
  - dream_rehearsal  # with one task, it does nothing
  - task_switch: {max_steps: 47600}  # and 2,400 of prefill
    data: {steps_per_round: 4760}
    evaluation: {episodes: 4, fresh_episodes: 20}
arms:
  cartpole-swingup: [{data: {tasks: [DMC-Cartpole-swingup-v0]}}]
  reacher-easy: [{data: {tasks: [DMC-Reacher-easy-v0]}}]
  cup-catch: [{data: {tasks: [DMC-Ball_in_cup-catch-v0]}}]
  finger-spin: [{data: {tasks: [DMC-Finger-spin-v0]}}]
  walker-walk: [{data: {tasks: [DMC-Walker-walk-v0]}}]
  cheetah-run: [{data: {tasks: [{id: DMC-Cheetah-run-v0, action_repeat: 2}]}}]
