# PETS that keeps its dynamics from task to task, and no data. DRAGO's arms stack with it.
method: pets
model:
  class_path: dreamer_lit.PETS
  init_args: {planner: {horizon: 12, iterations: 3, temperature: 0.0}}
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
