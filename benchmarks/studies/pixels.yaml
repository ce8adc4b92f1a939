# DoorKey-5x5 from 64x64 RGB, in fp32 and in bf16, at half the default number of updates.
out: ../results/pixels
seeds: [1, 2, 3]
config:
  - ../settings_0.1.yaml
  - data: {pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
  - data: {tasks: [{id: MiniGrid-DoorKey-5x5-v0, bar: 0.9}], minigrid_pixels: true}
    task_switch: {rounds: 2, max_steps: 48000}
arms:
  default_model: []
  bf16: [{trainer: {precision: bf16-mixed}}]
