# Two small MiniGrid tasks, seen as pixels.
out: ../results/no_data/pixels
seeds: [2, 3]
config:
  - shared/dreamer_0_2.yaml
  - data: {tasks: [MiniGrid-DoorKey-5x5-v0, MiniGrid-LavaGapS5-v0], minigrid_pixels: true}
    task_switch: {max_steps: 14400, min_steps: 14400}
arms:
  generated_rehearsal: [generated_rehearsal]
  balanced_replay: {config: [balanced_replay], seeds: [2]}
  no_replay: {config: [no_replay], seeds: [2]}
