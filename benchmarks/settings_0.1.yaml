# What 0.1.0 (commit d893607) had by default, for the studies that it ran.
include: [small, sharp_dreams]
with:
  Dreamer:
    model: {size: {standardise: false, bits: false, min_std: 0.1}, behaviour: {pathwise: 0.0}}
  plain_replay:
    model: {behaviour: {discount: 0.997, entropy: 3.0e-4}}
