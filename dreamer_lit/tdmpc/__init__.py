"""TD-MPC on raw states, the agent under DRAGO. Only `module` imports Lightning."""
