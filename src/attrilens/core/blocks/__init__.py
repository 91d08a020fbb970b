"""Large matrices a block at a time, on threads or on a cluster."""
