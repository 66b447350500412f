"""Errors, intervals and tests for groups that were fitted together."""
