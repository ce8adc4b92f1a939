# DRAGO's walker tasks on dm_control, at 600k frames each.
kind: benchmark
data:
  tasks: [DMC-Walker-run-v0, DMC-Walker-walk-v0, DMC-Walker-backward-v0, DMC-Walker-stand-v0]
  num_envs: 4
  prefill_steps: 5000
  steps_per_round: 10000
task_switch:
  class_path: FixedBudget
  init_args: {max_steps: 300000}
with:
  Evaluation:
    evaluation: {episodes: 10, unreached_episodes: null}
  TDMPC:
    model: {learner: {original: true, discount: 0.98, standardise: false}}  # as in the paper
    data:
      num_envs: 8
      prefill_steps: 2500
      pretrain_updates: 1000
      prefill_updates: 1000
  SyntheticRehearsal:
    consolidation: {hidden: 128, latent: 32}
