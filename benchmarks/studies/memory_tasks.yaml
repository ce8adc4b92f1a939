# The default where it must remember, for at most 20,000, 50,000 and 100,000 steps with the prefill.
# A run stops sooner once it has held its bar for three rounds. It needs `pip install popgym`.
out: ../results/memory_tasks
seeds: [1, 2]
arms:
  cue5: [{data: {tasks: [{id: Optimum-Cue-v0, kwargs: {wait: 5}, bar: 0.95}]}, task_switch: {max_steps: 17600}}]
  cue12: [{data: {tasks: [{id: Optimum-Cue-v0, kwargs: {wait: 12}, bar: 0.95}]}, task_switch: {max_steps: 47600}}]
  RepeatPreviousEasy: [{data: {tasks: [{id: "popgym:popgym-RepeatPreviousEasy-v0", bar: 0.9}]}, task_switch: {max_steps: 76000}}]
  PositionOnlyCartPoleEasy: [{data: {tasks: [{id: "popgym:popgym-PositionOnlyCartPoleEasy-v0", bar: 0.9}]}, task_switch: {max_steps: 97600}}]
