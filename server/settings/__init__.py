"""The settings: what they are, and how the places that set them add up."""
