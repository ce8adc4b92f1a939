# A few tiny rounds a task. It shows that a setup runs, and learns nothing.
kind: size
data:
  num_envs: 2
  steps_per_round: 32
  prefill_steps: 32
  pretrain_updates: 2
  prefill_updates: 2
  batch_size: 4
with:
  Dreamer:
    data: {sequence_length: 8}
    model:
      size: {deter: 16, hidden: 16, latents: 4, classes: 4, cnn_depth: 2, bins: 31}
      behaviour: {starts: 8, horizon: 4}
  SAC:
    model: {hidden: 16, cnn_depth: 2}
  TDMPC:
    model:
      learner: {hidden: 16}
      planner: {horizon: 2, samples: 4, policy_samples: 1, iterations: 1, elites: 2}
  PETS:
    model: {planner: {horizon: 2, samples: 4, iterations: 1}}
  EWC:
    consolidation: {samples: 8}
  GeneratedRehearsal:
    consolidation: {rows: 128, prior_updates: 2, episodes: 2}
  Interleaved:
    data: {pattern: {steps_per_update: 16}}
  CollectThenUpdate:
    data: {pattern: {world_updates: 2, behaviour_updates: 1}}
  Fifo:
    data: {retention: {capacity: 512, chunk_length: 16}}
  Rehearsal:
    rehearsal: {updates: 1}
  FrozenHeads:
    frozen_heads: {episodes: 2, max_steps: 20}
  Probe:
    probe: {episodes: 2, tries: 3, max_steps: 20}
  GradingGauge:
    gauge: {starts: 4, horizon: 4}
  Evaluation:
    evaluation: {episodes: 2, fresh_episodes: 3, max_steps: 40}
  atari6:
    evaluation: {episodes: 1, fresh_episodes: 1, max_steps: 20}
  TaskSwitch:
    task_switch: {max_steps: 64}
