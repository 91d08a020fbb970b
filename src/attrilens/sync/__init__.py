"""Keeping a user's table, its schema file and its log in step."""
