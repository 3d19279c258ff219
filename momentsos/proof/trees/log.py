"""Where the nodes of a tree's proof are kept while it grows."""

from collections.abc import Iterable, Iterator

from momentsos.proof.trees.cases import NodeProof


class NodeLog:
    """Nodes in the order in which they were added."""

    def __init__(self) -> None:
        self._nodes: list[NodeProof] = []

    def extend(self, nodes: Iterable[NodeProof]) -> None:
        """Add nodes at the end."""
        self._nodes += nodes

    def __iter__(self) -> Iterator[NodeProof]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)
