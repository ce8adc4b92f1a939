# ARROW, plus rehearsal that needs no task boundaries.
kind: method
include: [arrow]
method: arrow_rehearsal
rehearsal: BoundaryFreeRehearsal
