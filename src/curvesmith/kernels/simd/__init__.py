"""The vocabulary of vector code, and elementary functions written in it."""
