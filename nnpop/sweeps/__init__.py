"""Sweeps over networks and settings: of Lipschitz bounds, and of robustness on a data set."""
