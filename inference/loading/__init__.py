"""A ModelConfig becomes a running model, and stays one through faults."""
