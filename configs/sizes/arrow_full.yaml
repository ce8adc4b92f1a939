# ARROW's full-size model, batches, replay and update pattern. It wants a GPU.
kind: size
data:
  minigrid_pixels: true
  num_envs: 4
  steps_per_round: 16384
  prefill_steps: 16384
  pretrain_updates: 1000
  prefill_updates: 1000
  burn_in: 0
  level_rewards: false
  explorer: UniformExplorer
  sampler: {anchored_share: 0.0}
  pattern: CollectThenUpdate
with:
  Fifo:
    data: {retention: {capacity: 524288, chunk_length: 512}}
  SAC:
    data: {pattern: {behaviour_updates: 0}}
    model: {hidden: 512, cnn_depth: 32}
  Dreamer:
    data: {batch_size: 16, sequence_length: 32}
    model:
      size:
        deter: 512
        hidden: 512
        latents: 32
        classes: 32
        cnn_depth: 32
        head_layers: 2
        bins: 255
        bin_limit: 20.0
        bin_power: 1.0
        prior_modes: 1
        mean_of_symlogs: true
        standardise: false
        min_std: 0.1
        reward_by_ending: false
        action_octaves: 0
        recall_rows: 0
        keep_plastic: false
      world:
        learning_rate: 1.0e-4
        adam_betas: [0.9, 0.999]
        clip: 1000.0
        free_nats: 1.0
        dynamics_free_nats: 1.0
      behaviour:
        learning_rate: 1.0e-4
        starts: 128
        context: 4
        horizon: 16
        mixed_dreams: true
        pathwise: 0.0
        action_noise: 0.0
        slow_rate: 0.02
