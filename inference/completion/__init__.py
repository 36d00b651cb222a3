"""A Query becomes a Completion: the engine, its planner, and what they keep on disk."""
