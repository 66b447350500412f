"""Sums of peaks, which are found one at a time and then rearranged."""
