# Goes on top of corridor.yaml.
model:
  encoder:
    class_path: my_parts.EmbeddingEncoder
    init_args: {width: 48}
trainer:
  callbacks: [my_parts.InverseDynamics, my_parts.Restless, my_parts.FirstTaskAgain]
