"""Branch and bound with a moment relaxation on each node's box.

The error of such a bound falls so quickly with the width of the box that few nodes are needed,
and they do not cluster at the optimum. Each costs a semidefinite program.
"""
