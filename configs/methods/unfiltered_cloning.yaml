# real_cloning on every episode, good or not.
kind: method
include: [plain_replay]
method: unfiltered_cloning
rehearsal:
  class_path: RealCloning
  init_args: {min_return: null}
