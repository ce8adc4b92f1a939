# naive_continual, plus elastic weight consolidation of the dynamics.
kind: method
include: [naive_continual]
method: ewc
consolidation: EWC
