# The paper's control: replay that is never cleared or balanced, and no rehearsal.
kind: method
method: plain_replay
rehearsal: null
data:
  sampler: UniformSampler
