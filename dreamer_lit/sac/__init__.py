"""TES-SAC, the model-free baseline of ARROW."""
