"""What a summary says, as plain rows of text."""
