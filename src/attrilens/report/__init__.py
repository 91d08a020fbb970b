"""Results as one HTML file: `summary` gathers the facts, and `page` lays them out."""
