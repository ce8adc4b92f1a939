# DoorKey-5x5 from 64x64 RGB, with a narrower model and with the default one.
out: ../results/pixels
seeds: [1]
config:
  - data: {pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
arms:
  doorkey:
    - data:
        tasks: [{id: MiniGrid-DoorKey-5x5-v0, bar: 0.9}]
        minigrid_pixels: true
        batch_size: 14
        sequence_length: 10
        burn_in: 0
      model:
        size: {deter: 128, hidden: 128}
        world: {learning_rate: 2.0e-3, adam_betas: [0.9, 0.999]}
        behaviour: {starts: 128, temperature: 1.0}
      task_switch: {rounds: 2}
  default_model:
    seeds: [1, 2, 3]
    config:
      - &pixels
        data: {tasks: [{id: MiniGrid-DoorKey-5x5-v0, bar: 0.9}], minigrid_pixels: true}
        task_switch: {rounds: 2, max_steps: 48000}
  bf16:
    seeds: [1, 2, 3]
    config: [*pixels, {trainer: {precision: bf16-mixed}}]
