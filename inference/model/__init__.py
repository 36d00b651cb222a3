"""What the engine needs from a model, and the one that runs in this process."""
