# The paper's control: replay that is never cleared or balanced, and no rehearsal.
kind: method
method: plain_replay
rehearsal: null
data:
  sampler: UniformSampler
with:
  Dreamer:
    model: {behaviour: {discount: 0.997, entropy: 3.0e-4}}
