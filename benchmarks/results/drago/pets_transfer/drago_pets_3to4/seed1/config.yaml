format_version: 2
method: drago_pets_3to4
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
  class_path: dreamer_lit.PETS
  init_args:
    learner:
      hidden: 96
      grid: [27, 27, 4]
      raw_grid: true
      learning_rate: 0.001
      clip: 10.0
      discount: 0.95
      unroll_decay: 0.5
      target_rate: 0.1
      layer_norm: true
    planner:
      horizon: 10
      samples: 24
      policy_samples: 1
      iterations: 2
      elites: 4
      temperature: 0.0
      momentum: 0.1
      min_std: 0.05
    keep_dynamics: true
    keep_heads: false
    members: 5
data:
  tasks:
  - FourRooms-3to4-v0
  schedule:
    class_path: dreamer_lit.datamodules.Sequential
    init_args:
      reverse: false
      cycles: 1
  collection:
    num_envs: 16
    steps_per_round: 1600
    workers: 0
    worker_timeout: 120.0
  pattern:
    class_path: dreamer_lit.datamodules.Interleaved
    init_args:
      steps_per_update: 4.0
  prefill:
    prefill_steps: 4800
    prefill_every_phase: true
    pretrain_updates: 400
    prefill_updates: 800
  explorer:
    class_path: dreamer_lit.datamodules.WeightedExplorer
    init_args:
      odds: [0.2, 0.2, 0.6]
  batches:
    batch_size: 128
    sequence_length: 3
    burn_in: 0
    weighted: true
  retention:
    class_path: dreamer_lit.datamodules.CurrentPhase
  sampler:
    class_path: dreamer_lit.datamodules.UniformSampler
    init_args:
      anchored_share: 0.45
  images:
    image_size: 64
    minigrid_pixels: false
  task_label: false
  wrappers: null
threads: 1
report: false
transfer:
  class_path: dreamer_lit.callbacks.WorldModelTransfer
  init_args:
    checkpoint: runs/drago/pets/drago_pets/seed1/checkpoints/phase_3.ckpt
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
    episodes: 8
    fresh_episodes: 1
    every: 1
    greedy: true
    max_steps: 27000
    unreached_episodes: null
probe: null
task_switch:
  class_path: dreamer_lit.callbacks.FixedBudget
  init_args:
    max_steps: 3200
    by_phase: []
