# drago_transfer.yaml on PETS, from drago_pets.yaml's runs.
out: ../results/drago/pets_transfer
seeds: [1, 2, 3]
config:
  - four_rooms
  - pets
  - model: {planner: {horizon: 10}}  # the first reward is about ten steps away
    data:
      prefill_steps: 4800
      pretrain_updates: 400
      steps_per_round: 1600
      pattern: {steps_per_update: 4}
    task_switch: {max_steps: 3200}
    evaluation: {episodes: 8, fresh_episodes: 1}
    prediction_map: null
arms:
  drago_pets_1to2:
    - &1to2 {data: {tasks: [FourRooms-1to2-v0]}}
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/pets/drago_pets/seed{seed}/checkpoints/phase_1.ckpt
  pets_1to2:
    - *1to2
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/pets/pets/seed{seed}/checkpoints/phase_1.ckpt
  drago_pets_1to3:
    - &1to3 {data: {tasks: [FourRooms-1to3-v0]}}
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/pets/drago_pets/seed{seed}/checkpoints/phase_3.ckpt
  pets_1to3:
    - *1to3
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/pets/pets/seed{seed}/checkpoints/phase_3.ckpt
  drago_pets_1to4:
    - &1to4 {data: {tasks: [FourRooms-1to4-v0]}}
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/pets/drago_pets/seed{seed}/checkpoints/phase_3.ckpt
  pets_1to4:
    - *1to4
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/pets/pets/seed{seed}/checkpoints/phase_3.ckpt
  drago_pets_3to4:
    - &3to4 {data: {tasks: [FourRooms-3to4-v0]}}
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/pets/drago_pets/seed{seed}/checkpoints/phase_3.ckpt
  pets_3to4:
    - *3to4
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/pets/pets/seed{seed}/checkpoints/phase_3.ckpt
