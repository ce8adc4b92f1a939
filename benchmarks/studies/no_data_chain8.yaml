# chain8 with no stored data. Its first four phases are those of no_data_chain4.
out: ../results/no_data/chain8
seeds: [2, 3, 4]
config:
  - shared/dreamer_0_2.yaml
  - chain8
  - task_switch:
      class_path: FixedBudget
      init_args: {by_phase: [14400, 62400, 9600, 24000, 52800, 19200, 9600, 19200]}
arms:
  generated_rehearsal: [generated_rehearsal]
  balanced_replay: {config: [balanced_replay], seeds: [2]}
