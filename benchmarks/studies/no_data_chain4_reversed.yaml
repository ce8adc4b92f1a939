# no_data_chain4 with its tasks, and their budgets, in the opposite order.
out: ../results/no_data/chain4_reversed
seeds: [2]
config:
  - shared/dreamer_0_2.yaml
  - data: {schedule: {reverse: true}}
    task_switch: {class_path: FixedBudget, init_args: {by_phase: [24000, 9600, 62400, 14400]}}
arms:
  generated_rehearsal: [generated_rehearsal]
