"""What presolve did, in words."""

from collections import Counter

from momentsos.proof import lemmas
from momentsos.proof.derivation import Derivation


def described(derivation: Derivation) -> str:
    """Name the steps of a derivation, but for those that are taken on nearly every problem."""
    counts = Counter[str]()
    for lemma in derivation.lemmas:
        match lemma:
            case lemmas.Elimination():
                counts["variable{} substituted out"] += len(lemma.variables)
            case lemmas.BinaryExpansion():
                counts["integer{} written in binary"] += len(lemma.variables)
            case lemmas.LinearBoundTightening():
                counts["bound{} from linear programs"] += len(lemma.sides)
            case lemmas.BoundTightening():
                counts["bound{} from relaxations"] += len(lemma.sides)
            case lemmas.Cutoff():
                counts["cutoff{} at a known point's value"] += 1
    return ", ".join(
        f"{count:,} {words.format('s' if count > 1 else '')}"
        for words, count in counts.items()
        if count
    )
