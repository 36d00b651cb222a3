"""What the model may read, and what may be kept on disk."""
