"""Scoring, ranking, calibration and metrics."""
