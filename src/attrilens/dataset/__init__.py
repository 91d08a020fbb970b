"""What is known of some pictures: the items, their attributes, and the answers."""
