# DRAGO: synthetic rehearsal and the reviewer, with no stored data.
kind: method
include: [naive_continual]
method: drago
consolidation: SyntheticRehearsal
exploration: Reviewer
with:
  PETS: {method: drago_pets}
