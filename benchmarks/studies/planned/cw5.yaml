# The methods on CW10's first five tasks, for 100,000 steps each. About nine core-hours.
out: ../../results/cw5
seeds: [1, 2]
config:
  - cw10
  - data:
      tasks: [MetaWorld/hammer-v3, MetaWorld/push-wall-v3, MetaWorld/faucet-close-v3, MetaWorld/push-back-v3, MetaWorld/stick-pull-v3]
    probe: {episodes: 10, tries: 10}
arms:
  task_heads: [task_heads]
  balanced_replay: [balanced_replay]
  dream_rehearsal: [dream_rehearsal]
  arrow: [arrow, {data: {retention: {capacity: 24576}}}]  # a tenth of the 250,000 rows
  task_heads_drago: [task_heads_drago]
  no_replay: [no_replay]  # the floor
  # The ceiling: each task alone.
  hammer: [balanced_replay, {data: {tasks: [MetaWorld/hammer-v3]}, probe: null}]
  push-wall: [balanced_replay, {data: {tasks: [MetaWorld/push-wall-v3]}, probe: null}]
  faucet-close: [balanced_replay, {data: {tasks: [MetaWorld/faucet-close-v3]}, probe: null}]
  push-back: [balanced_replay, {data: {tasks: [MetaWorld/push-back-v3]}, probe: null}]
  stick-pull: [balanced_replay, {data: {tasks: [MetaWorld/stick-pull-v3]}, probe: null}]
