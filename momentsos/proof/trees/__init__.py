"""Proofs by cases, and their floating-point check.

A case is a box. Deductions shrink it or bound the objective on it, and a split replaces it by
cases that cover it. A search takes each of these steps through the code here, so that a tree has
been checked by the time that it has grown.
"""
