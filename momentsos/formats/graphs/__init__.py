"""Graphs from files. The ending or the first lines tell the format."""

import re

from momentsos.errors import InputError
from momentsos.files.text import FilePath, format_ending, read_text, reading
from momentsos.formats.graphs.counted import (
    DIMACS_START,
    MATRIX_MARKET_START,
    read_dimacs,
    read_matrix_market,
)
from momentsos.formats.graphs.markup import read_gml, read_graphml
from momentsos.formats.graphs.tables import read_table
from momentsos.model.graphs import Graph

_SPREADSHEET = "spreadsheets are not read; save the sheet as CSV"
_ADVICE = {
    ".sparse": "a .sparse file holds a QUBO, not a graph; read it with solve or read",
    ".xlsx": _SPREADSHEET,
    ".xls": _SPREADSHEET,
    ".ods": _SPREADSHEET,
} | {
    ending: f"{ending} files are not read; write the graph as GraphML, or as a list of edges"
    for ending in (".adjlist", ".dot", ".gexf", ".gv", ".metis", ".net")
}
_GML_START = re.compile(r"(\s*(#|Creator|Version).*\n)*\s*graph\s*\[")


def read_graph(path: FilePath) -> Graph:
    """Read a list of edges, an adjacency matrix, or a rudy, DIMACS, Matrix Market, GML or GraphML
    file. Nodes keep the names or the numbers that they have in it.
    """
    with reading(path) as file:
        ending = format_ending(path)
        if ending in _ADVICE:
            raise InputError(_ADVICE[ending])
        if ending in (".graphml", ".xml"):
            return read_graphml(file.read_bytes())
        text = read_text(file)
        if ending == ".gml" or _GML_START.match(text):
            return read_gml(text)
        if text.startswith(("<?xml", "<graphml")):
            return read_graphml(file.read_bytes())
        if ending == ".mtx" or MATRIX_MARKET_START.match(text):
            return read_matrix_market(text)
        if DIMACS_START.match(text):
            return read_dimacs(text)
        return read_table(text)
