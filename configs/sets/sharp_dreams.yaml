# Faster on sparse tasks with no chance in them, and wrong on others: likely outcomes become
# certain, and rewards seem more common than they are.
data: {weighted: false}
with:
  Dreamer:
    model:
      size: {prior_modes: 1, mean_of_symlogs: true}
      world: {dynamics_free_nats: 0.5}
      behaviour: {temperature: 0.25, mixed_dreams: true}
