# The paper's control, with long later phases in which the first task can be lost.
out: ../results/diagnosis
seeds: [1, 2, 3]
config: [../settings_0.1.yaml]
arms:
  plain_replay:
    - plain_replay
    - task_switch:
        class_path: FixedBudget
        init_args: {by_phase: [19200, 38400, 24000, 28800]}
      gauge: null
      data: {burn_in: 0, pattern: {steps_per_update: 32}, pretrain_updates: 100, prefill_updates: 100}
      model:
        size: {deter: 128, hidden: 128}
        world: {learning_rate: 8.0e-3}
        behaviour: {temperature: 1.0}
      evaluation: {every: 3, unreached_episodes: null}
