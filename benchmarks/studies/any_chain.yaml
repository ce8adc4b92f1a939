# Chains that need joined spaces, missions or masks.
out: ../results/any_chain
seeds: [1, 2]
config: [shared/dreamer_0_2.yaml, dream_rehearsal]
arms:
  CartPole-Acrobot:
    - data: {tasks: [{id: CartPole-v1, bar: 475}, {id: Acrobot-v1, bar: -110}]}
      model: &one_hots {size: {bits: false}}
  GoToDoor:
    - data: {tasks: [MiniGrid-GoToDoor-5x5-v0]}
      task_switch: {class_path: FixedBudget, init_args: {max_steps: 28800}}
  GoToDoor-hidden:
    - data:
        tasks: [MiniGrid-GoToDoor-5x5-v0]
        wrappers: [{class_path: minigrid.wrappers.ImgObsWrapper}]
      task_switch: {class_path: FixedBudget, init_args: {max_steps: 28800}}
  Taxi: [{data: {tasks: [Taxi-v4]}, model: *one_hots, task_switch: {max_steps: 9600}}]
