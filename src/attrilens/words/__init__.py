"""Learning from words: a text-image model looks at a sample of the pictures, and teaches ours."""
