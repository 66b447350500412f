"""Gradient descent and grid search, which record their steps."""
