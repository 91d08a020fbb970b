"""Maths on arrays. Nothing here prints, and only `rows` reads files."""
