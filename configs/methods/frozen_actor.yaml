# plain_replay with the actor frozen after the first task.
kind: method
include: [plain_replay]
method: frozen_actor
freeze:
  class_path: Freeze
  init_args: {frozen: actor}
