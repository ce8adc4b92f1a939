# Held-out tasks, started from the dynamics alone of drago.yaml's runs. Run that study first, and
# this one from the repository's root. The budget is short: a kept model can only help early on.
out: ../results/drago/transfer
seeds: [1, 2, 3]
config:
  - ../settings_0.1.yaml
  - four_rooms
  - naive_continual
  - data: {prefill_steps: 3200, pretrain_updates: 200, steps_per_round: 2400}
    task_switch: {max_steps: 7200}
    prediction_map: null
arms:
  drago_1to2:
    - data: {tasks: [FourRooms-1to2-v0]}
      transfer:
        class_path: WorldModelTransfer
        init_args:
          checkpoint: benchmarks/results/drago/rooms/drago/seed{seed}/checkpoints/phase_1.ckpt
  naive_continual_1to2:
    - data: {tasks: [FourRooms-1to2-v0]}
      transfer:
        class_path: WorldModelTransfer
        init_args:
          checkpoint: benchmarks/results/drago/rooms/naive_continual/seed{seed}/checkpoints/phase_1.ckpt
  from_scratch_1to2:
    - data: {tasks: [FourRooms-1to2-v0]}
  drago_1to3:
    - data: {tasks: [FourRooms-1to3-v0]}
      transfer:
        class_path: WorldModelTransfer
        init_args:
          checkpoint: benchmarks/results/drago/rooms/drago/seed{seed}/checkpoints/phase_3.ckpt
  naive_continual_1to3:
    - data: {tasks: [FourRooms-1to3-v0]}
      transfer:
        class_path: WorldModelTransfer
        init_args:
          checkpoint: benchmarks/results/drago/rooms/naive_continual/seed{seed}/checkpoints/phase_3.ckpt
  from_scratch_1to3:
    - data: {tasks: [FourRooms-1to3-v0]}
  drago_1to4:
    - data: {tasks: [FourRooms-1to4-v0]}
      transfer:
        class_path: WorldModelTransfer
        init_args:
          checkpoint: benchmarks/results/drago/rooms/drago/seed{seed}/checkpoints/phase_3.ckpt
  naive_continual_1to4:
    - data: {tasks: [FourRooms-1to4-v0]}
      transfer:
        class_path: WorldModelTransfer
        init_args:
          checkpoint: benchmarks/results/drago/rooms/naive_continual/seed{seed}/checkpoints/phase_3.ckpt
  from_scratch_1to4:
    - data: {tasks: [FourRooms-1to4-v0]}
  drago_3to4:
    - data: {tasks: [FourRooms-3to4-v0]}
      transfer:
        class_path: WorldModelTransfer
        init_args:
          checkpoint: benchmarks/results/drago/rooms/drago/seed{seed}/checkpoints/phase_3.ckpt
  naive_continual_3to4:
    - data: {tasks: [FourRooms-3to4-v0]}
      transfer:
        class_path: WorldModelTransfer
        init_args:
          checkpoint: benchmarks/results/drago/rooms/naive_continual/seed{seed}/checkpoints/phase_3.ckpt
  from_scratch_3to4:
    - data: {tasks: [FourRooms-3to4-v0]}
