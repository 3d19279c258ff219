"""Certificates: what they hold, how they are derived, their files, and the two checkers.

The floating-point checker is `derivation`, which applies the `lemmas` and bounds the `remainder`.
The exact one is `exact`.
"""
