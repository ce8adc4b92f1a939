# The four rooms in turn, on raw coordinates. Tuned on seed 11.
out: ../results/drago/raw
seeds: [1, 2, 3]
config: [four_rooms]
arms:
  drago: [drago]
  naive_continual: [naive_continual]
