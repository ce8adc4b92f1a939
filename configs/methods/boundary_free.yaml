# Reads no task or phase label: one prefill, uniform sampling, and one scale for all returns.
kind: method
method: boundary_free
rehearsal: BoundaryFreeRehearsal
data:
  sampler: UniformSampler
  prefill_every_phase: false
  level_rewards: false
