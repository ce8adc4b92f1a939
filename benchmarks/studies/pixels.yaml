# DoorKey-5x5 from 64x64 RGB, with a small convolutional model.
out: ../results/pixels
seeds: [1]
arms:
  doorkey:
    - data:
        tasks: [{id: MiniGrid-DoorKey-5x5-v0, bar: 0.9}]
        minigrid_pixels: true
        batch_size: 14
        sequence_length: 10
      model: {behaviour: {starts: 128}}
      task_switch: {rounds: 2}
