# One Atari game from pixels, at a size that one core can train.
out: ../results/arrow/game
seeds: [1]
arms:
  ms_pacman:
    - arrow
    - data:
        tasks: [{id: ALE/MsPacman-v5, reward_scale: 0.05}]
        num_envs: 8
        explorer: UniformExplorer
        prefill_steps: 8000
        pretrain_updates: 300
        steps_per_round: 4800
        pattern: {steps_per_update: 16}
        batch_size: 12
        sequence_length: 12
      model: {behaviour: {starts: 96, horizon: 10, discount: 0.97}}
      gauge: null
      evaluation: {episodes: 4, every: 2, fresh_episodes: 30, greedy: false}
      task_switch: {class_path: FixedBudget, init_args: {max_steps: 28800}}
