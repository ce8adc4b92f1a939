# Three ways to find the first reward of DoorKey-8x8, as `continual_dreamer` sets it.
out: ../results/first_reward
seeds: [2, 3]  # seed 1 of `discovery` is continual_dreamer's ceiling
config:
  - shared/dreamer_0_2.yaml
  - continual_dreamer
  - data: {tasks: [{id: MiniGrid-DoorKey-8x8-v0, time_limit: 100}]}
arms:
  novelty: [{data: {explorer: NoveltyExplorer}}]
  novelty_plan2explore: [plan2explore, {data: {explorer: NoveltyExplorer}}]
  discovery: []
