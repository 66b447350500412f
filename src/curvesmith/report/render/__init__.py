"""Summaries and scenes as text, JSON, pages and figures."""
