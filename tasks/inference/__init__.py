"""Inference for users: scored files, suggested facts and error detection."""
