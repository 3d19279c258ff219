"""Certificates: what they hold, how they are derived, their files, and the two checkers."""
