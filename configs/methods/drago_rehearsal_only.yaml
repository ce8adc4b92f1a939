# DRAGO without the reviewer.
kind: method
include: [naive_continual]
method: drago_rehearsal_only
consolidation: SyntheticRehearsal
