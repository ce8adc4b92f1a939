# One FIFO against ARROW's two buffers, at 32,768 rows: under a fifth of the chain's 177,600 steps.
out: ../results/arrow/chain4
seeds: [1, 2, 3]
config:
  - ../settings_0.1.yaml
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 38400, 14400, 14400]}
    gauge: null
    data: {burn_in: 0, pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
    evaluation: {every: 3, unreached_episodes: null}
    model:
      size: {deter: 128, hidden: 128}
      world: {learning_rate: 8.0e-3}
      behaviour: {temperature: 1.0}
arms:
  fifo: [fifo, {data: {retention: {capacity: 32768}}}]
  arrow: [arrow, {data: {retention: {capacity: 32768}}}]
