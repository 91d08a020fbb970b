"""Files to a dataset and back: tables, other tools' formats, and features."""
