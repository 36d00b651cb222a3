"""One keystroke's policy."""
