# Continual World's ten tasks, at 100,000 steps each: a tenth of the published number.
kind: benchmark
data:
  tasks:
    - MetaWorld/hammer-v3
    - MetaWorld/push-wall-v3
    - MetaWorld/faucet-close-v3
    - MetaWorld/push-back-v3
    - MetaWorld/stick-pull-v3
    - MetaWorld/handle-press-side-v3
    - MetaWorld/push-v3
    - MetaWorld/shelf-place-v3
    - MetaWorld/window-close-v3
    - MetaWorld/peg-unplug-side-v3
  task_label: true
  prefill_steps: 2400
  steps_per_round: 15900
task_switch:
  class_path: FixedBudget
  init_args: {max_steps: 47600}  # decisions, of two steps each
unless:
  method: {include: [task_heads]}
with:
  Evaluation:
    evaluation: {episodes: 10, unreached_episodes: 1, fresh_episodes: 50}
