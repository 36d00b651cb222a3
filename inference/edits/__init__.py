"""Next edits: rules learnt from the user's last edits propose, and the model judges."""
