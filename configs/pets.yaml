# PETS that keeps its dynamics from task to task, and no data. DRAGO's arms stack with it.
method: pets
model: dreamer_lit.PETS
rehearsal: null
gauge: null
data:
  batch_size: 128
  sequence_length: 3
  burn_in: 0
  retention: CurrentPhase
  sampler: UniformSampler
with:
  drago: {method: drago_pets}
