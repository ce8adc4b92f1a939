# What rehearsal and balanced sampling each add, on new seeds.
out: ../../results/no_burn_in/more_seeds
seeds: [21, 22, 23, 24, 25, 26, 27, 28, 29, 30]
config:
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000]}
    gauge: null
    data: {burn_in: 0, pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
arms:
  dream_rehearsal: [{rehearsal: {updates: 25, selection: BestOfSiblings}}]
  balanced_replay: [balanced_replay]
  # plain_replay's sampling, at the discount and entropy that suit the small size.
  uniform_replay:
    config: [balanced_replay, {data: {sampler: UniformSampler}}]
    seeds: [21, 22, 23, 24, 25]
  uniform_rehearsal:
    config:
      - rehearsal: {updates: 25, selection: BestOfSiblings}
        data: {sampler: UniformSampler}
    seeds: [21, 22, 23, 24, 25]
