"""The covariance of the estimates, and the scatter of a new row."""
