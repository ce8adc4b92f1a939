format_version: 1
seed_everything: 1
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
  class_path: dreamer_lit.SAC
  init_args:
    hidden: 128
    cnn_depth: 8
    learning_rate: 0.0005
    actor_learning_rate: null
    temperature_learning_rate: null
    clip: 5.0
    discount: 0.99
    target_rate: 0.005
    temperature: 0.2
    min_temperature: 1.0e-06
    max_temperature: 0.5
    target_entropy_share: 0.8
    schedule:
      enabled: true
      memory: 0.999
      mean_tolerance: 0.01
      std_tolerance: 0.05
      patience: 1000
      decay: 0.98
      start_round: 10
    random_action_share: 0.0
    random_action_rounds: 60
data:
  tasks:
  - id: CartPole-v1
    bar: 475
  schedule:
    class_path: dreamer_lit.datamodules.Sequential
    init_args:
      reverse: false
      cycles: 1
  num_envs: 16
  steps_per_round: 2400
  pattern:
    class_path: dreamer_lit.datamodules.Interleaved
    init_args:
      steps_per_update: 4.0
  prefill_steps: 4800
  prefill_every_phase: true
  pretrain_updates: 100
  prefill_updates: 100
  explorer:
    class_path: dreamer_lit.datamodules.NoveltyExplorer
  batch_size: 128
  sequence_length: 2
  burn_in: 0
  retention:
    class_path: dreamer_lit.datamodules.Fifo
    init_args:
      capacity: 32768
      chunk_length: 64
  sampler:
    class_path: dreamer_lit.datamodules.UniformSampler
    init_args:
      anchored_share: 0.0
  image_size: 64
  minigrid_pixels: false
method: cartpole_sac
threads: 1
report: false
transfer: null
freeze: null
rehearsal: null
consolidation: null
exploration: null
prediction_map: null
frozen_heads: null
gauge: null
evaluation:
  class_path: dreamer_lit.callbacks.Evaluation
  init_args:
    episodes: 10
    fresh_episodes: 100
    every: 1
    greedy: true
    max_steps: 27000
    unreached_episodes: null
probe: null
task_switch:
  class_path: dreamer_lit.callbacks.UntilCompetent
  init_args:
    max_steps: 150000
    rounds: 2
    min_steps: 0
