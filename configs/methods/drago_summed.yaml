# DRAGO with one policy on the sum of the task's and the reviewer's rewards.
kind: method
include: [naive_continual]
method: drago_summed
consolidation: SyntheticRehearsal
exploration: ReviewReward
