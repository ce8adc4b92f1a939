# Two MiniGrid tasks from 64x64 pixels.
out: ../results/no_data/pixels
seeds: [1]
config:
  - data: {tasks: [MiniGrid-DoorKey-5x5-v0, MiniGrid-LavaGapS5-v0], minigrid_pixels: true}
    task_switch: {max_steps: 14400, min_steps: 14400}
arms:
  generated_rehearsal: [generated_rehearsal]
