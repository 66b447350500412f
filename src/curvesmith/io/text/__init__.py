"""Delimited text, from bytes to fields."""
