"""The text that the editor has open, and the parts of it that a prompt may be made from."""
