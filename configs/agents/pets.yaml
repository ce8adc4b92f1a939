# PETS. With no method, it keeps its dynamics from task to task, and neither heads nor data.
kind: agent
model: dreamer_lit.PETS
unless:
  method:
    method: pets
    reset: Reset
    data: {retention: CurrentPhase, sampler: UniformSampler, weighted: false}
