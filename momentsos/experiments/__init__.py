"""Sweeps: many instances by many settings, on many processes, into tables and plots."""
