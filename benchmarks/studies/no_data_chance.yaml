# Risk, where the sure reward is best, and then Patience, where it is not.
out: ../results/no_data/chance
seeds: [1, 2, 3]
config:
  - shared/dreamer_0_2.yaml
  - data: {tasks: [Optimum-Risk-v0, Optimum-Patience-v0]}
    task_switch: {max_steps: 9600}
    evaluation: {fresh_episodes: 1000}
arms:
  generated_rehearsal: [generated_rehearsal]
  balanced_replay: [balanced_replay]
  no_replay: [no_replay]
