"""YAML presets. Each holds only its differences from the defaults."""
