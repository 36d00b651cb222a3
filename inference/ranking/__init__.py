"""Ranks the model's likeliest tokens again, by what the project's own text says."""
