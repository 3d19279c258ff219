"""How much of the order-1 gap each level closes, on random graphs."""

import networkx as nx

import momentsos as ms


def random_graph(seed):
    """A graph of 20 nodes, with each edge drawn with probability 1/2."""
    return nx.gnp_random_graph(20, 0.5, seed=seed)


table = ms.sweep(random_graph, instance_seeds=range(3), level=[0, 4, 6], out="sweep")
print("Bounds (proved)", table, table.summary(), sep="\n\n")
