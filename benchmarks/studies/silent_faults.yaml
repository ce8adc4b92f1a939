# The default on a best action beside a cliff, and on tasks whose rewards are a thousand times apart.
out: ../results/silent_faults
seeds: [1, 2, 3]
config: [{task_switch: {max_steps: 5600}}]  # and 2,400 of prefill
arms:
  aim: [{data: {tasks: [Optimum-Aim-v0]}}]
  rich_then_poor:
    - data:
        tasks:
          - {id: Optimum-Sign-v0, name: rich, kwargs: {prize: 1000}}
          - {id: Optimum-Sign-v0, name: poor, kwargs: {place: 1}}
  poor_then_plain:
    - data:
        tasks:
          - {id: Optimum-Sign-v0, name: poor, kwargs: {prize: 0.001}}
          - {id: Optimum-Sign-v0, name: plain, kwargs: {place: 1}}
