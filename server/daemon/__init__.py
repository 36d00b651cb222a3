"""The engine: one process that serves all of a user's windows, and the relay through which each reaches it."""
