"""What presolve did, in words."""

from collections import Counter

from momentsos.proof import certificate as lemmas
from momentsos.proof.derivation import Derivation


def described(derivation: Derivation) -> str:
    """Only the steps that are not taken on nearly every problem."""
    counts = Counter[str]()
    for lemma in derivation.lemmas:
        match lemma:
            case lemmas.Elimination():
                counts["variable{} substituted out"] += len(lemma.variables)
            case lemmas.Digits():
                counts["integer{} written in binary"] += len(lemma.variables)
            case lemmas.LinearNarrowing():
                counts["bound{} from linear programs"] += len(lemma.sides)
            case lemmas.Narrowing():
                counts["bound{} from relaxations"] += len(lemma.sides)
            case lemmas.Cutoff():
                counts["cutoff{} at a known point's value"] += 1
    return ", ".join(f"{n:,} {words.format('s' * (n > 1))}" for words, n in counts.items() if n)
