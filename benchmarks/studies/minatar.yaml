# The default on two MinAtar games, for 200,000 steps. Tuned on seed 11.
out: ../results/minatar
seeds: [1, 2, 3]
config:
  - shared/dreamer_0_2.yaml
  - dream_rehearsal  # as it ran. With one task, it is the default
  - task_switch: {max_steps: 176000}  # and 24,000 of prefill
    evaluation: {episodes: 10}
arms:
  Breakout: [{data: {tasks: [MinAtar/Breakout-v1]}}]
  SpaceInvaders: [{data: {tasks: [MinAtar/SpaceInvaders-v1]}}]
