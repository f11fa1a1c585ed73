"""Synthetic words, scenes and videos with exact labels.

Builds calibrate on this data, so a change to the order or the arguments of the random draws changes their
output. Inline probabilities and ranges are empirical.
"""
