"""Users' tables: reading them, guessing their schema, and changing their cells."""
