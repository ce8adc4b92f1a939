# Beyond MiniGrid, with settings tuned for each task.
out: ../results/control
seeds: [1]
config:
  - ../settings_0.1.yaml
  - data: {burn_in: 0, pretrain_updates: 100, prefill_updates: 100}
  - data: {prefill_steps: 4800, num_envs: 16, steps_per_round: 2400, pattern: {steps_per_update: 16}}
    evaluation: {episodes: 10, unreached_episodes: null}
    rehearsal: {updates: 25, selection: BestOfSiblings, anchored_share: 0.5}  # idle on one task
    gauge: null
    task_switch: {rounds: 2}
arms:
  cartpole:
    - data: {tasks: [{id: CartPole-v1, bar: 475}], batch_size: 16}
      model:
        size: {deter: 64, hidden: 64, latents: 8}
        world: {learning_rate: 2.0e-3, adam_betas: [0.9, 0.999], vector_scale: 500.0}
        behaviour: {discount: 0.99, horizon: 15, starts: 128, entropy: 3.0e-4, temperature: 1.0}
  pendulum:
    - data: {tasks: [{id: Pendulum-v1, bar: -200}], batch_size: 16}
      model:
        size: {deter: 64, hidden: 64, latents: 8}
        world: {learning_rate: 2.0e-3, adam_betas: [0.9, 0.999]}
        behaviour: {discount: 0.98, horizon: 15, starts: 128, entropy: 1.0e-3, temperature: 1.0}
  cartpole_sac:
    - sac
    - data: {tasks: [{id: CartPole-v1, bar: 475}], pattern: {steps_per_update: 4}}
