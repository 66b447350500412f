"""Linear models under smooth losses, by reweighted least-squares steps."""
