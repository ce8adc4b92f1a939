# TD-MPC that keeps its dynamics from task to task, and no data. DRAGO's arms build on it.
kind: method
method: naive_continual
model: dreamer_lit.TDMPC
rehearsal: null
gauge: null
data:
  batch_size: 128
  sequence_length: 3
  burn_in: 0
  retention: CurrentPhase
  sampler: UniformSampler
