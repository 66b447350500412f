"""Turn a table of numbers into an equation you can trust."""
