format_version: 3
method: balanced_replay
seed_everything: 5
trainer:
  accelerator: auto
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: null
  callbacks: null
  fast_dev_run: false
  max_epochs: -1
  min_epochs: null
  max_steps: -1
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: null
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: null
  log_every_n_steps: null
  enable_checkpointing: null
  enable_progress_bar: null
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: dreamer_lit.Dreamer
  init_args:
    size:
      deter: 256
      hidden: 192
      latents: 12
      classes: 16
      cnn_depth: 8
      coder_layers: 1
      head_layers: 1
      actor_layers: 2
      critic_layers: 2
      bins: 63
      bin_limit: 12.0
      bin_power: 2.0
      uniform_mix: 0.01
      min_std: 0.005
      prior_modes: 4
      mean_of_symlogs: false
      standardise: true
      bits: true
      reward_by_ending: true
      action_octaves: 5
      recall_rows: 0
      keep_plastic: false
    world:
      learning_rate: 0.005
      adam_eps: 1.0e-08
      adam_betas: [0.8, 0.9]
      clip: 100.0
      dynamics_scale: 0.5
      representation_scale: 0.1
      free_nats: 0.5
      dynamics_free_nats: 0.0
      vector_scale: 50.0
    behaviour:
      learning_rate: 0.0007
      adam_eps: 1.0e-05
      adam_betas: [0.9, 0.999]
      clip: 100.0
      starts: 80
      context: null
      horizon: 12
      temperature: 1.0
      mixed_dreams: false
      discount: 0.99
      return_lambda: 0.95
      pathwise: 0.9
      entropy: 0.005
      action_noise: 0.35
      replay_critic: 0.0
      slow_rate: 0.05
      return_scale_rate: 0.01
      least_spread: 1.0
    compile: false
    encoder: null
    decoder: null
    dynamics: null
    prior: null
    actor: null
    critic: null
    cuda_graphs: false
data:
  tasks:
  - MiniGrid-DoorKey-5x5-v0
  - MiniGrid-SimpleCrossingS9N1-v0
  schedule:
    class_path: dreamer_lit.datamodules.Sequential
    init_args:
      reverse: false
      cycles: 1
  collection:
    num_envs: 32
    steps_per_round: 4800
    workers: 0
    worker_timeout: 120.0
  pattern:
    class_path: dreamer_lit.datamodules.Interleaved
    init_args:
      steps_per_update: 16.0
  prefill:
    prefill_steps: 24000
    prefill_every_phase: true
    pretrain_updates: 200
    prefill_updates: 200
  explorer:
    class_path: dreamer_lit.datamodules.NoveltyExplorer
  batches:
    batch_size: 24
    sequence_length: 14
    burn_in: 14
    weighted: true
    level_rewards: true
  retention:
    class_path: dreamer_lit.datamodules.Unbounded
  sampler:
    class_path: dreamer_lit.datamodules.BalancedSampler
    init_args:
      anchored_share: 0.45
      current_share: 0.35
      recent_share: null
  images:
    image_size: 64
    minigrid_pixels: false
  task_label: false
  wrappers: null
threads: 1
report: false
transfer: null
reset: null
freeze: null
rehearsal: null
consolidation: null
exploration: null
prediction_map: null
frozen_heads: null
gauge:
  class_path: dreamer_lit.callbacks.GradingGauge
  init_args:
    every: 2
    starts: 48
    siblings: 4
    horizon: 15
    success_reward: 0.3
    warn_below: 0.7
evaluation:
  class_path: dreamer_lit.callbacks.Evaluation
  init_args:
    episodes: 30
    fresh_episodes: 100
    every: 1
    greedy: true
    max_steps: 27000
    unreached_episodes: 5
probe: null
task_switch:
  class_path: dreamer_lit.callbacks.FixedBudget
  init_args:
    max_steps: 150000
    by_phase: [9600, 57600]
