# The dream-rehearsal paper's four MiniGrid tasks. These are the defaults.
kind: benchmark
