# One Atari game from pixels, at a size that one core can train. Random play scores about 70.
out: ../results/arrow/game
seeds: [1]
config: [../settings_0.1.yaml]
arms:
  frostbite:
    - arrow
    - data:
        tasks: [{id: ALE/Frostbite-v5, reward_scale: 0.2, bar: 150}]
        image_size: 32
        num_envs: 8
        explorer: UniformExplorer
        prefill_steps: 8000
        pretrain_updates: 300
        prefill_updates: 100
        steps_per_round: 2400
        pattern: {steps_per_update: 8}
        batch_size: 10
        sequence_length: 20
        burn_in: 0
      model:
        size: {deter: 128, hidden: 128}
        world: {learning_rate: 8.0e-3}
        behaviour: {starts: 96, horizon: 12, discount: 0.97, entropy: 3.0e-4, temperature: 1.0}
      gauge: null
      evaluation: {episodes: 8, fresh_episodes: 30, greedy: false, unreached_episodes: null}
      task_switch: {rounds: 2, max_steps: 14400}
