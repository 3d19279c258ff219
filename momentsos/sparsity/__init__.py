"""Patterns, and the fixed ways of choosing one."""
