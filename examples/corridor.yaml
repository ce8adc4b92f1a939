# Two corridors with different lamps, learned one after the other in under a minute.
data:
  tasks:
    - {id: "corridor:Corridor-v0", name: red lamps, bar: 0.9}
    - {id: "corridor:Corridor-v0", name: blue lamps, bar: 0.9, kwargs: {lamps: [2, 3]}}
  num_envs: 8
  prefill_steps: 1000
  pretrain_updates: 100
  prefill_updates: 100
  steps_per_round: 1600
  pattern: {steps_per_update: 32}
  batch_size: 24
  sequence_length: 6
model:
  size: {deter: 48, hidden: 48, latents: 4}
  behaviour: {horizon: 5}
task_switch:
  max_steps: 24_000
trainer:
  callbacks: [corridor.LogWorstTask]
