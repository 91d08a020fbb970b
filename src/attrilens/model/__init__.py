"""`Model`, and what users ask of it."""
