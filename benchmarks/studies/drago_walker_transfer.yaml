# Running after a lead-in, for 20 episodes, from drago_walker.yaml's runs. All arms have one leader.
out: ../results/drago/walker_transfer
seeds: [1, 2]
config:
  - walker
  - naive_continual
  - data: {steps_per_round: 2500, pattern: {steps_per_update: 4}}
    task_switch: {max_steps: 7500}
    evaluation: {episodes: 2, fresh_episodes: 10}
arms:
  drago_walk2run:
    - &walk2run
      data:
        tasks:
          - id: DMC-Walker-run-v0
            kwargs: {lead_in: runs/drago/walker/naive_continual/seed1/checkpoints/phase_1.ckpt}
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/walker/drago/seed{seed}/checkpoints/phase_3.ckpt
  naive_continual_walk2run:
    - *walk2run
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/walker/naive_continual/seed{seed}/checkpoints/phase_3.ckpt
  from_scratch_walk2run:
    - *walk2run
  drago_back2run:
    - &back2run
      data:
        tasks:
          - id: DMC-Walker-run-v0
            kwargs: {lead_in: runs/drago/walker/naive_continual/seed1/checkpoints/phase_2.ckpt}
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/walker/drago/seed{seed}/checkpoints/phase_3.ckpt
  naive_continual_back2run:
    - *back2run
    - transfer: WorldModelTransfer
      transfer.checkpoint: runs/drago/walker/naive_continual/seed{seed}/checkpoints/phase_3.ckpt
  from_scratch_back2run:
    - *back2run
