"""Plain torch building blocks. Nothing here imports Lightning."""
