# ARROW's six CoinRun variants, each changing one more thing, at 90 x 16,384 steps a variant.
kind: benchmark
data:
  tasks:
    - CoinRun
    - CoinRun+NB
    - CoinRun+NB+RT
    - CoinRun+NB+RT+GA
    - CoinRun+NB+RT+GA+MA
    - CoinRun+NB+RT+GA+MA+CA
  num_envs: 4
  steps_per_round: 16384
  prefill_steps: 16384
  prefill_every_phase: false
  explorer: UniformExplorer
task_switch:
  class_path: FixedBudget
  init_args: {max_steps: 1474560}
with:
  Evaluation:
    evaluation: {every: 10, episodes: 256, greedy: false, unreached_episodes: null}
  Fifo:
    data: {retention: {capacity: 524288, chunk_length: 512}}
  Dreamer:
    model: {behaviour: {discount: 0.997, entropy: 3.0e-4}}
