# plain_replay with the world model frozen after the first task.
kind: method
include: [plain_replay]
method: frozen_world_model
freeze:
  class_path: Freeze
  init_args: {frozen: world_model}
