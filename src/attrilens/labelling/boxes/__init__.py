"""Drawing boxes on whole pictures, with a finder that learns to propose them."""
