# PETS. With no method, it keeps its dynamics from task to task, and neither heads nor data.
kind: agent
model: {class_path: dreamer_lit.PETS, init_args: {learner: {original: true}}}
unless:
  method:
    method: pets
    reset: Reset
    data: {retention: CurrentPhase, sampler: UniformSampler, weighted: false}
