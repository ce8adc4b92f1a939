# chain4 with no stored data. Tuned on seed 1.
out: ../results/no_data/chain4
seeds: [2, 3, 4]
config:
  - shared/dreamer_0_2.yaml
  - task_switch: {class_path: FixedBudget, init_args: {by_phase: [14400, 62400, 9600, 24000]}}
arms:
  generated_rehearsal: [generated_rehearsal]
  balanced_replay: {config: [balanced_replay], seeds: [2]}
  no_replay: {config: [no_replay], seeds: [2]}
