# The four rooms on PETS. It plans for fewer steps than TD-MPC, since each costs far more.
out: ../results/drago/pets
seeds: [1, 2, 3]
config:
  - four_rooms
  - pets
  - task_switch: {max_steps: 9600}
    evaluation: {episodes: 4, fresh_episodes: 1, unreached_episodes: 1, every: 3}
arms:
  drago_pets: [drago]
  pets: []
