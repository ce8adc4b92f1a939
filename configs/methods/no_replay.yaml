# plain_replay with the replay cleared at each task switch.
kind: method
include: [plain_replay]
method: no_replay
data:
  retention: CurrentPhase
