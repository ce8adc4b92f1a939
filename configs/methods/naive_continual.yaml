# The dynamics is kept from task to task, and neither heads nor data. DRAGO's arms build on it.
kind: method
method: naive_continual
rehearsal: null
data:
  retention: CurrentPhase
  sampler: UniformSampler
unless:
  agent: {model: dreamer_lit.TDMPC}
with:
  TDMPC:
    reset: Reset
    data: {weighted: false}
