# ARROW: a FIFO and a long-term reservoir within one budget, and no rehearsal.
kind: method
method: arrow
rehearsal: null
data:
  retention: FifoAndReservoir
  sampler: UniformSampler
