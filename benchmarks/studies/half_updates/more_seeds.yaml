# Seeds that nothing was tuned on: how often rehearsal and ARROW pass,
# and what the paper's methods add to a control that learns every task.
out: ../../results/half_updates/more_seeds
seeds: [41, 42, 43, 44, 45, 46, 47, 48]
config:
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000]}
    gauge: null
    data: {pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
arms:
  dream_rehearsal: [dream_rehearsal]
  one_actor_rehearsal: [{rehearsal: {updates: 25, selection: BestOfSiblings}}]
  balanced_replay: [balanced_replay]
  arrow: [arrow]
  arrow_rehearsal: [arrow_rehearsal]
  # plain_replay and paper_rehearsal, at the default's discount and entropy.
  uniform_replay:
    config: [balanced_replay, {data: {sampler: UniformSampler}}]
    seeds: [41, 42, 43, 44]
  uniform_paper_rehearsal:
    config: [paper_rehearsal, {model: {behaviour: {discount: 0.95, entropy: 5.0e-3}}}]
    seeds: [41, 42, 43, 44]
  # The last arm, with the default's optimiser and its rule for steps after a dream's end.
  uniform_adapted_rehearsal:
    config:
      - paper_rehearsal
      - model: {behaviour: {discount: 0.95, entropy: 5.0e-3}}
        rehearsal: {learning_rate: 1.0e-4, weigh_by_survival: true}
    seeds: [41, 42, 43, 44]
  # Each of those two changes alone.
  uniform_own_adam_rehearsal:
    config:
      - paper_rehearsal
      - model: {behaviour: {discount: 0.95, entropy: 5.0e-3}}
        rehearsal: {learning_rate: 1.0e-4}
    seeds: [41, 42, 43, 44]
  uniform_weighted_rehearsal:
    config:
      - paper_rehearsal
      - model: {behaviour: {discount: 0.95, entropy: 5.0e-3}}
        rehearsal: {weigh_by_survival: true}
    seeds: [41, 42, 43, 44]
  # real_cloning and frozen_heads, at the default's discount and entropy.
  uniform_real_cloning:
    config: [real_cloning, {model: {behaviour: {discount: 0.95, entropy: 5.0e-3}}}]
    seeds: [41, 42, 43, 44]
  uniform_frozen_heads:
    config: [frozen_heads, {model: {behaviour: {discount: 0.95, entropy: 5.0e-3}}}]
    seeds: [41, 42, 43, 44]
