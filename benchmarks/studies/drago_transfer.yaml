# Held-out tasks, from the dynamics alone of drago_rooms.yaml's runs, where `make drago` puts them.
# The budget is about twice what the scratch arm needed on seed 11.
out: ../results/drago/transfer
seeds: [1, 2, 3]
config:
  - four_rooms
  - naive_continual
  - data: {prefill_steps: 4800, pretrain_updates: 50, steps_per_round: 800}
    task_switch: {max_steps: 6400}
    evaluation: {episodes: 16}
    prediction_map: null
arms:
  drago_1to2:
    - &1to2 {data: {tasks: [FourRooms-1to2-v0]}}
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/rooms/drago/seed{seed}/checkpoints/phase_1.ckpt
  naive_continual_1to2:
    - *1to2
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/rooms/naive_continual/seed{seed}/checkpoints/phase_1.ckpt
  from_scratch_1to2:
    - *1to2
  drago_1to3:
    - &1to3 {data: {tasks: [FourRooms-1to3-v0]}}
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/rooms/drago/seed{seed}/checkpoints/phase_3.ckpt
  naive_continual_1to3:
    - *1to3
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/rooms/naive_continual/seed{seed}/checkpoints/phase_3.ckpt
  from_scratch_1to3:
    - *1to3
  drago_1to4:
    - &1to4 {data: {tasks: [FourRooms-1to4-v0]}}
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/rooms/drago/seed{seed}/checkpoints/phase_3.ckpt
  naive_continual_1to4:
    - *1to4
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/rooms/naive_continual/seed{seed}/checkpoints/phase_3.ckpt
  from_scratch_1to4:
    - *1to4
  drago_3to4:
    - &3to4 {data: {tasks: [FourRooms-3to4-v0]}}
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/rooms/drago/seed{seed}/checkpoints/phase_3.ckpt
  naive_continual_3to4:
    - *3to4
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/rooms/naive_continual/seed{seed}/checkpoints/phase_3.ckpt
  from_scratch_3to4:
    - *3to4
