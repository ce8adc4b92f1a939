# A task unlike MiniGrid's, with no setting changed.
out: ../results/defaults
seeds: [1]
arms:
  cartpole: [{data: {tasks: [{id: CartPole-v1, bar: 475}]}}]
