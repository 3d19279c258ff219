"""Cuts, RLT products and sublevel subsets, chosen where the present moments violate them."""
