"""Other tools' annotations and layouts, each mapped to our table."""
