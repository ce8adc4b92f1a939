# ARROW's six Atari games, with its reward scales and its budget of 90 x 16,384 steps a game.
kind: benchmark
data:
  tasks:
    - {id: ALE/MsPacman-v5, reward_scale: 0.05}
    - {id: ALE/Boxing-v5}
    - {id: ALE/CrazyClimber-v5, reward_scale: 0.001}
    - {id: ALE/Frostbite-v5, reward_scale: 0.2}
    - {id: ALE/Seaquest-v5, reward_scale: 0.5}
    - {id: ALE/Enduro-v5, reward_scale: 0.5}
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
    evaluation: {every: 10, episodes: 16, greedy: false, unreached_episodes: null}
  Fifo:
    data: {retention: {capacity: 524288, chunk_length: 512}}
  Dreamer:
    model: {behaviour: {discount: 0.997, entropy: 3.0e-4}}
  SAC:
    model: {random_action_share: 0.1}
