# cw10, twice over.
kind: benchmark
include: [cw10]
data:
  schedule: {class_path: Sequential, init_args: {cycles: 2}}
