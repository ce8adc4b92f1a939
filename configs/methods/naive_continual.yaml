# The dynamics is kept from task to task, and neither heads nor data. DRAGO's arms build on it.
kind: method
method: naive_continual
rehearsal: null
data:
  retention: CurrentPhase
  sampler: UniformSampler
unless:
  agent: {model: {class_path: dreamer_lit.TDMPC, init_args: {learner: {original: true}}}}
with:
  TDMPC:
    reset: Reset
    data: {weighted: false}
