# DRAGO without synthetic rehearsal.
kind: method
include: [naive_continual]
method: drago_reviewer_only
exploration: Reviewer
