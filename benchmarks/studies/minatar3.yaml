# Three MinAtar games, for 96,000 steps each.
out: ../results/minatar3
seeds: [1, 2]
config:
  - shared/dreamer_0_2.yaml
  - minatar3
  - data: {tasks: [MinAtar/Breakout-v1, MinAtar/SpaceInvaders-v1, {id: MinAtar/Freeway-v1, reward_scale: 10}]}
  - evaluation: {episodes: 4, unreached_episodes: 1, fresh_episodes: 30}  # Freeway's have 2,500 steps
arms:
  no_replay: {config: [no_replay], seeds: [1]}
  balanced_replay: [balanced_replay]
  arrow: [arrow]
  # The ceiling: each game alone.
  Breakout: {config: [{data: {tasks: [MinAtar/Breakout-v1]}}], seeds: [1]}
  SpaceInvaders: {config: [{data: {tasks: [MinAtar/SpaceInvaders-v1]}}], seeds: [1]}
  Freeway: {config: [{data: {tasks: [{id: MinAtar/Freeway-v1, reward_scale: 10}]}}], seeds: [1]}
