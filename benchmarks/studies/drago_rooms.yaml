# The four rooms in turn. Every arm was tuned on seed 11.
out: ../results/drago/rooms
seeds: [1, 2, 3]
config:
  - four_rooms
  - evaluation: {fresh_episodes: 8, unreached_episodes: 1}
arms:
  drago: [drago]
  drago_rehearsal_only: [drago_rehearsal_only]
  drago_reviewer_only: [drago_reviewer_only]
  naive_continual: [naive_continual]
  ewc: [ewc, {consolidation: {weight: 1}}]
  curiosity: [curiosity, {exploration: {weight: 100}}]
