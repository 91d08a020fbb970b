"""Finding objects: a small convolutional head on the tokens of a frozen backbone."""
