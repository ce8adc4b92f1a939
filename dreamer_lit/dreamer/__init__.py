"""DreamerV3. Only `module` imports Lightning."""
