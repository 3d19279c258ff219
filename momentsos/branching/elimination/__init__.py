"""Exact minima of discrete problems of small treewidth, by bucket elimination.

Where one elimination would be too large, a few variables are split first (cutset conditioning).
"""
