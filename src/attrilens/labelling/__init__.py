"""Making the labels: choosing pages, keeping the answers, and saying how far they have come."""
