# What 0.1.0 (commit d893607) had by default, for the studies that it ran.
include: [sharp_dreams]
with:
  plain_replay:
    model: {behaviour: {discount: 0.997, entropy: 3.0e-4}}
