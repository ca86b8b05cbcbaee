"""Plots of attention and masking weights."""
