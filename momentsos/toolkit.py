"""Public helpers for packages that build on momentsos, as `nnpop` does."""

from momentsos.arrays import Bools, Floats, Ints, real_array
from momentsos.errors import missing_extra, printable
from momentsos.experiments.workers import Workers
from momentsos.formats.certificate import PROOF, certificate_of, proof_record
from momentsos.formats.container import read_container, write_container
from momentsos.formats.journal import Journal, JournalFormat, fingerprint
from momentsos.formats.layouts import Array, Kinds, Maybe, Record, first_difference, require_layout
from momentsos.formats.output import (
    require_distinct,
    require_writable,
    try_writing,
    write_figure,
    writing,
    writing_bytes,
)
from momentsos.formats.text import (
    FilePath,
    complaint,
    content_lines,
    format_ending,
    leading_numbers,
    reading,
)
from momentsos.linalg.norms import (
    compressed,
    largest_eigenvalue_above,
    row_norms_above,
    spectral_norm_above,
)
from momentsos.linalg.products import (
    EnclosedMatrix,
    Matrix,
    enclose_product,
    product,
    quickest_form,
)
from momentsos.linalg.threads import one_thread_pool, thread_count
from momentsos.literals import as_typed, of_decimals
from momentsos.model.result import relative_gap
from momentsos.model.summary import Summarized, format_bound
from momentsos.native import silenced
from momentsos.rechecking import ARITHMETIC_NAMES, ARITHMETICS
from momentsos.rounding import Enclosure, gamma
from momentsos.traced import exact_values, untraced

__all__ = [
    "ARITHMETICS",
    "ARITHMETIC_NAMES",
    "PROOF",
    "Array",
    "Bools",
    "EnclosedMatrix",
    "Enclosure",
    "FilePath",
    "Floats",
    "Ints",
    "Journal",
    "JournalFormat",
    "Kinds",
    "Matrix",
    "Maybe",
    "Record",
    "Summarized",
    "Workers",
    "as_typed",
    "certificate_of",
    "complaint",
    "compressed",
    "content_lines",
    "enclose_product",
    "exact_values",
    "fingerprint",
    "first_difference",
    "format_bound",
    "format_ending",
    "gamma",
    "largest_eigenvalue_above",
    "leading_numbers",
    "missing_extra",
    "of_decimals",
    "one_thread_pool",
    "printable",
    "product",
    "proof_record",
    "quickest_form",
    "read_container",
    "reading",
    "real_array",
    "relative_gap",
    "require_distinct",
    "require_layout",
    "require_writable",
    "row_norms_above",
    "silenced",
    "spectral_norm_above",
    "thread_count",
    "try_writing",
    "untraced",
    "write_container",
    "write_figure",
    "writing",
    "writing_bytes",
]
