# The default on three of Gymnasium's tasks: the whole rounds that fit in 100,000, 50,000 and
# 30,000 steps, with the prefill.
out: ../results/classic
seeds: [7]  # 7, 8 and 9 are planned
arms:
  FrozenLake-v1:
    - data: {tasks: [FrozenLake-v1]}
      task_switch: {max_steps: 72000}
      evaluation: {fresh_episodes: 1000}
  # It stops sooner if it has held the bar for three rounds.
  CartPole-v1:
    config: [{data: {tasks: [{id: CartPole-v1, bar: 475}]}, task_switch: {max_steps: 44000}}]
    seeds: [7, 8]
  Pendulum-v1: [{data: {tasks: [Pendulum-v1]}, task_switch: {max_steps: 24000}}]
