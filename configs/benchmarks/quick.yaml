# Two easy tasks, to see the whole thing work in a few minutes.
kind: benchmark
data:
  tasks: [MiniGrid-DoorKey-5x5-v0, MiniGrid-LavaGapS5-v0]
  steps_per_round: 3200
  pretrain_updates: 100
  prefill_updates: 100
# The default model is slower a round, and can stall on LavaGap straight after DoorKey.
with:
  Interleaved:
    data: {pattern: {steps_per_update: 32}}
  Dreamer:
    data: {burn_in: 0}
    model:
      size: {deter: 128, hidden: 128}
      world: {learning_rate: 2.0e-3, adam_betas: [0.9, 0.999]}
