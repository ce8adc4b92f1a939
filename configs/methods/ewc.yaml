# Elastic weight consolidation of the world model, and no data.
kind: method
method: ewc
rehearsal: null
consolidation: EWC
data:
  retention: CurrentPhase
  sampler: UniformSampler
# On TD-MPC it is one of DRAGO's arms, and that is its agent in DRAGO's benchmarks.
with:
  TDMPC:
    reset: Reset
    data: {weighted: false}
  four_rooms: &drago {unless: {agent: {model: dreamer_lit.TDMPC}}}
  cheetah: *drago
  walker: *drago
