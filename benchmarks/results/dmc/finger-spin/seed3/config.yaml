format_version: 3
method: finger-spin
seed_everything: 3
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
  class_path: dreamer_lit.TDMPC
  init_args:
    learner:
      hidden: 128
      grid: null
      learning_rate: 0.001
      clip: 10.0
      discount: 0.98
      unroll_decay: 0.5
      target_rate: 0.02
      raw_grid: false
      layer_norm: true
      standardise: true
      original: false
      curiosity: 1.0
    planner:
      horizon: 3
      samples: 47
      policy_samples: 1
      iterations: 1
      elites: 6
      temperature: 1.0
      momentum: 0.1
      min_std: 0.2
    keep_heads: false
data:
  tasks:
  - DMC-Finger-spin-v0
  schedule:
    class_path: dreamer_lit.datamodules.Sequential
    init_args:
      reverse: false
      cycles: 1
  collection:
    num_envs: 4
    steps_per_round: 8000
    workers: 0
    worker_timeout: 120.0
  pattern:
    class_path: dreamer_lit.datamodules.Interleaved
    init_args:
      steps_per_update: 2.0
  prefill:
    prefill_steps: 2400
    prefill_every_phase: true
    pretrain_updates: 500
    prefill_updates: 500
  explorer:
    class_path: dreamer_lit.datamodules.NoveltyExplorer
  batches:
    batch_size: 86
    sequence_length: 4
    burn_in: 0
    weighted: true
  retention:
    class_path: dreamer_lit.datamodules.Unbounded
  sampler:
    class_path: dreamer_lit.datamodules.BalancedSampler
    init_args:
      anchored_share: 0.0
      current_share: 0.35
      recent_share: 0.4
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
gauge: null
evaluation:
  class_path: dreamer_lit.callbacks.Evaluation
  init_args:
    episodes: 2
    fresh_episodes: 20
    every: 1
    greedy: true
    max_steps: 27000
    unreached_episodes: 5
probe: null
task_switch:
  class_path: dreamer_lit.callbacks.UntilCompetent
  init_args:
    max_steps: 47600
    rounds: 3
    min_steps: 0
