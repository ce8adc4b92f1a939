# DRAGO's 27x27 world: one task in each room.
kind: benchmark
data:
  tasks: [FourRooms-room1-v0, FourRooms-room2-v0, FourRooms-room3-v0, FourRooms-room4-v0]
  num_envs: 8
  prefill_steps: 8000
  steps_per_round: 4000
task_switch:
  class_path: FixedBudget
  init_args: {max_steps: 20000}
with:
  Evaluation:
    evaluation: {episodes: 4}
  TDMPC:
    prediction_map: PredictionMap
