# plain_replay, plus rehearsal as the paper has it.
kind: method
include: [plain_replay]
method: paper_rehearsal
rehearsal:
  class_path: DreamRehearsal
  init_args:
    updates: 50
    learning_rate: null
    grader: RealizedFirst
    selection: TopFraction
    horizon: 15
    starts: null
    weigh_by_survival: false
