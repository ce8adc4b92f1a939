# plain_replay, plus cloning of the actions recorded in an earlier task's good episodes.
kind: method
include: [plain_replay]
method: real_cloning
rehearsal: RealCloning
