# The four rooms in turn. Tuned on seed 11. drago_transfer.yaml goes on from these checkpoints.
out: ../results/drago/rooms
seeds: [1, 2, 3]
config: [../settings_0.1.yaml, four_rooms]
arms:
  drago: [drago]
  naive_continual: [naive_continual]
  from_scratch: [from_scratch]
