# DRAGO's 27x27 world: one task in each room.
kind: benchmark
data:
  tasks: [FourRooms-room1-v0, FourRooms-room2-v0, FourRooms-room3-v0, FourRooms-room4-v0]
  num_envs: 16
  explorer: {class_path: WeightedExplorer, init_args: {odds: [0.2, 0.2, 0.6]}}  # left, right, forward
  prefill_steps: 24000
  pretrain_updates: 800
  prefill_updates: 800
  steps_per_round: 4800
task_switch:
  class_path: FixedBudget
  init_args: {max_steps: 14400}
with:
  Evaluation:
    evaluation: {episodes: 8, fresh_episodes: 20, unreached_episodes: null}
  TDMPC:
    model:
      learner: {original: true, grid: [27, 27, 4], raw_grid: true, standardise: false, learning_rate: 1.0e-3, target_rate: 0.1}
      planner: {samples: 16, policy_samples: 1, iterations: 1, elites: 4}
    prediction_map: PredictionMap
  ReviewReward:
    exploration: {margin: 2.3}  # ten times the error, as in the paper's ten-step unrolls
  PETS:
    model: {planner: {samples: 24, iterations: 2, horizon: 6}}
