# What 0.1.0 (commit d893607) had by default, for the studies that it ran.
include: [small, sharp_dreams]
with:
  Dreamer:
    model: {size: {standardise: false, bits: false, min_std: 0.1}, behaviour: {pathwise: 0.0}}
  TDMPC:
    model: {learner: {raw_grid: false}}
  Reviewer:
    exploration: {counts: false, priority: 0.0}
  four_rooms:
    data: {explorer: NoveltyExplorer}
  plain_replay:
    model: {behaviour: {discount: 0.997, entropy: 3.0e-4}}
