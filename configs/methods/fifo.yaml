# ARROW's Dreamer baseline: the same budget in one FIFO.
kind: method
method: fifo
rehearsal: null
data:
  retention: Fifo
  sampler: UniformSampler
