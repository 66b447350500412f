"""Tests of residuals against the textbook's assumptions, for one group of rows or many."""
