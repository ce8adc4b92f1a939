# TES-SAC, ARROW's model-free baseline. With no method, it has one FIFO.
kind: agent
model: dreamer_lit.SAC
unless:
  method:
    method: sac
    data:
      retention: Fifo
      sampler: {class_path: UniformSampler, init_args: {anchored_share: 0.0}}
with:
  quick:  # whose own rate is for Dreamer
    data: {pattern: {steps_per_update: 4}}
