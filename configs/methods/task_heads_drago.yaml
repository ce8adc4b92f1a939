# task_heads with no stored rows: DRAGO's synthetic rehearsal keeps the dynamics.
kind: method
include: [task_heads]
method: task_heads_drago
consolidation: {class_path: SyntheticRehearsal, init_args: {hidden: 128, latent: 32, pairs: 128}}
data: {retention: CurrentPhase}
unless:
  agent: {model: dreamer_lit.TDMPC}
