# plain_replay, plus a frozen actor for each task and a router that picks among them.
kind: method
include: [plain_replay]
method: frozen_heads
frozen_heads: FrozenHeads
