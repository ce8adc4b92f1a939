# The dream-rehearsal paper's model, pixels, batch, rates and discount. It wants a GPU.
kind: size
data:
  minigrid_pixels: true
  explorer: UniformExplorer
  sampler: {anchored_share: 0.0}
  num_envs: 4
  steps_per_round: 2000
  prefill_steps: 2500
  pretrain_updates: 100
  prefill_updates: 1
  burn_in: 0
  level_rewards: false
with:
  Interleaved:
    data: {pattern: {steps_per_update: 2}}
  Evaluation:
    evaluation: {episodes: 10, unreached_episodes: null}
  SAC:
    model: {hidden: 512, cnn_depth: 32}
  TDMPC:
    data: {batch_size: 512, sequence_length: 11}
    model:
      learner: {hidden: 512, learning_rate: 1.0e-3, discount: 0.99, target_rate: 0.005}
      planner: {horizon: 10, samples: 512, policy_samples: 25, iterations: 6, elites: 64}
  Dreamer:
    data: {batch_size: 16, sequence_length: 64}
    model:
      size:
        deter: 512
        hidden: 512
        latents: 32
        classes: 32
        cnn_depth: 32
        coder_layers: 5
        head_layers: 5
        actor_layers: 5
        critic_layers: 2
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
        vector_scale: 1.0
      behaviour:
        learning_rate: 3.0e-5
        starts: null
        horizon: 15
        mixed_dreams: true
        pathwise: 0.0
        action_noise: 0.0
        discount: 0.997
        entropy: 3.0e-4
        slow_rate: 0.02
