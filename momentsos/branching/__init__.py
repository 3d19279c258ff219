"""Branchers for polynomial problems. Each bounds the cases of a tree by one kind of relaxation."""
