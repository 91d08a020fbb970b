"""What turns a picture into features: a file for each kind."""
