# The settings in which Dreamer's default of 0.2.0 differs from today's, for the studies that ran with it.
with:
  Dreamer:
    data: {level_rewards: false}
    model:
      size: {reward_by_ending: false, action_octaves: 0, recall_rows: 0, keep_plastic: false, min_std: 0.35}
      behaviour: {action_noise: 0.0, least_spread: 1.0}
  GeneratedRehearsal:
    consolidation: {tasks_per_copy: 1000}
