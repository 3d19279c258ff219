"""Robustness certification and the verification of properties."""
