# TES-SAC, ARROW's model-free baseline, on one FIFO.
kind: method
method: sac
model: dreamer_lit.SAC
rehearsal: null
gauge: null
data:
  batch_size: 128
  sequence_length: 2
  burn_in: 0
  retention: Fifo
  sampler:
    class_path: UniformSampler
    init_args: {anchored_share: 0.0}
with:
  Interleaved:
    data: {pattern: {steps_per_update: 4}}
