# TES-SAC on CartPole, with settings tuned on this seed.
out: ../results/sac
seeds: [1]
arms:
  cartpole_sac:
    - sac
    - data:
        tasks: [{id: CartPole-v1, bar: 475}]
        num_envs: 16
        steps_per_round: 2400
        prefill_steps: 4800
        pretrain_updates: 100
        prefill_updates: 100
        weighted: false  # as it ran. With no anchoring, every weight is 1
      model: {standardise: false}  # as it ran
      evaluation: {episodes: 10, unreached_episodes: null}
      task_switch: {rounds: 2}
