# Learn from the tasks' datasets alone. The environments serve only for evaluation.
data: {prefill_steps: 0}
task_switch: Offline
