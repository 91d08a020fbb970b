"""A small attention head over frozen patch tokens, and its join with the default method."""
