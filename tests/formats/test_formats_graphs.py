"""Graph files as libraries and spreadsheets write them, against the graph that was written."""

import contextlib
import csv
import io
from collections import Counter
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_files import SAVED
from scipy import io as scipy_io
from scipy import sparse

import momentsos as ms
from momentsos.rigorous.traced import exact_values


def petersen(weights=(1,), name=int):
    graph = nx.Graph()
    graph.add_nodes_from(map(name, range(10)))
    for position, (u, v) in enumerate(nx.petersen_graph().edges):
        graph.add_edge(name(u), name(v), weight=weights[position % len(weights)])
    return graph


def edges_of(graph):
    """The exact total weight between each two nodes."""
    totals = Counter()
    if isinstance(graph, nx.Graph):
        for u, v, weight in graph.edges(data="weight"):
            totals[frozenset([str(u), str(v)])] += Fraction(str(weight))
    else:
        for ends, weight in zip(graph.ends, exact_values(graph.typed_weights), strict=True):
            totals[frozenset(graph.nodes[end] for end in ends)] += weight
    return dict(totals)


def from_one(node):
    return node + 1


def lettered(node):
    return "abuvijwcpe"[node]


DECIMALS = (0.1, -2, 1e-05, 1.5, 0.1 + 0.2, 10**16 + 1)
NETWORKX = {
    "g.edgelist": nx.write_edgelist,
    "g.edgelist.gz": nx.write_edgelist,
    "g.txt": nx.write_weighted_edgelist,
    "g.tsv": lambda graph, path: nx.write_weighted_edgelist(graph, path, delimiter="\t"),
    "g.csv": lambda graph, path: nx.write_edgelist(graph, path, delimiter=","),
    "g.gml": nx.write_gml,
    "g.graphml": nx.write_graphml,
    "g.graphml.gz": nx.write_graphml,
    "gml": nx.write_gml,
    "graphml": nx.write_graphml,
}


@pytest.mark.parametrize("name", [int, from_one, lettered, lambda node: divmod(node, 3)])
@pytest.mark.parametrize("file", NETWORKX)
def test_what_networkx_writes(tmp_path, file, name):
    graph = petersen(DECIMALS, name)
    if file != "g.edgelist" and isinstance(name(0), tuple):
        graph = nx.relabel_nodes(graph, lambda node: f"n{node[0]}_{node[1]}")
    for written in (graph, graph.to_directed()):
        NETWORKX[file](written, tmp_path / file)
        assert edges_of(ms.read_graph(tmp_path / file)) == edges_of(graph)


@pytest.mark.parametrize("name", [int, from_one, lettered, lambda node: 10**18 + node])
def test_edges_without_weights_weigh_one(tmp_path, name):
    nx.write_edgelist(petersen(name=name), tmp_path / "g", data=False)
    assert edges_of(ms.read_graph(tmp_path / "g")) == edges_of(petersen(name=name))


def table_text(rows, **dialect):
    stream = io.StringIO()
    csv.writer(stream, **dialect).writerows(rows)
    return stream.getvalue()


TABLES = {
    "plain": (["source", "target", "weight"], lambda i, u, v, w: [u, v, w]),
    "index": (["", "source", "target", "weight"], lambda i, u, v, w: [i, u, v, w]),
    "unnamed": (["", 0, 1, 2], lambda i, u, v, w: [i, u, v, w]),
    "short": (["Unnamed: 0", "a", "b", "w"], lambda i, u, v, w: [i, u, v, w]),
    "weight first": (["Weight (kg)", "To", "From"], lambda i, u, v, w: [w, v, u]),
    "cost": (["city_1", "city_2", "cost"], lambda i, u, v, w: [u, v, w]),
    "margins": (["", "", "u", "v", "weight", ""], lambda i, u, v, w: ["", "", u, v, w, ""]),
    "gephi": (
        ["Source", "Target", "Type", "Id", "Label", "Weight"],
        lambda i, u, v, w: [u, v, "Undirected", i, "", w],
    ),
}
DIALECTS = [{}, {"delimiter": ";"}, {"delimiter": "\t"}, {"quoting": csv.QUOTE_ALL}]


@pytest.mark.parametrize("name", [int, lambda node: f"St. Mary, {lettered(node)} side"])
@pytest.mark.parametrize("layout", TABLES)
def test_tables_with_a_header(write, layout, name):
    graph = petersen(DECIMALS, name)
    header, cells = TABLES[layout]
    rows = [cells(i, *edge) for i, edge in enumerate(graph.edges(data="weight"))]
    blank = [""] * len(header)
    title = [["Roads of 2024", *blank[1:]], blank] if layout != "margins" else []
    for dialect in DIALECTS:
        for table in ([header, *rows], [*title, header, *rows, blank]):
            path = write("g.csv", table_text(table, **dialect))
            assert edges_of(ms.read_graph(path)) == edges_of(graph)


TRIANGLE = {frozenset("23"): 5, frozenset("12"): 1, frozenset("13"): 1}
HALVES = {frozenset("12"): Fraction(1, 10), frozenset("23"): Fraction(-5, 2)}
LOOPS = dict.fromkeys(map(frozenset, "123"), 1)
PATH = {frozenset("12"): 1, frozenset("23"): 1}


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("source,target,weight\n3,2,5\n1,2,1\n1,3,1\n", TRIANGLE),
        ("# source target weight\n3 2 5\n1 2 1\n1 3 1\n", TRIANGLE),
        ("1 2 1\n3 2 5\n1 3 1\n", TRIANGLE),
        ("My small graph\n1 2 1\n3 2 5\n1 3 1\n", TRIANGLE),
        ("1.0e+00 2.0e+00 1.0e+00\n3.0 2 5\n1 3 1\n", TRIANGLE),
        ("3 3\n1 2 1\n3 2 5\n1 3 1\n", TRIANGLE),
        ("3 3,\n1 2 1,\n3 2 5,\n1 3 1,\n", TRIANGLE),
        ("3 3#n m\n  %edges\n1 2 1 %a\n3 2 5 % b\n1 3 1//c\n", TRIANGLE),
        ("3,3,\n1,2,1\n3,2,5\n1,3,1\n", TRIANGLE),
        ("3 6\n1 2 1\n3 2 5\n1 3 1\n2 1 1.0\n2 3 5\n3 1 1\n", TRIANGLE),
        ("c a triangle\np edge 3 3\nn 1 9\ne 1 2 1\ne 3 2 5\ne 1 3 1\n", TRIANGLE),
        ("1 2 {}\n3 2 {'color': 'red', 'weight': np.float64(5.0)}\n1 3 {}\n", TRIANGLE),
        ("0\t1\n1\t0\n1\t1\n", {frozenset("01"): 1, frozenset("1"): 1}),
        ("p q r\n0 7 0\n7 0 0\n0 0 0\n", {frozenset("pq"): 7}),
        (",1,2,3\n1,0,1,1\n2,1,0,5\n3,1,5,\n", TRIANGLE),
        ("sep=;\nsource;target;weight\n1;2;0,1\n2;3;-2,5\n", HALVES),
        ('source,target,weight\n1,2,"0,1"\n2,3,"-2,5"\n', HALVES),
        ("1\t2\t0,1\n2\t3\t-2,500\n", HALVES),
        ("1 2 0,1\n2 3 -2,5\n", HALVES),
        ("3;2;\n1;2;0,1\n2;3;-2,5\n", HALVES),
        (",source,target\n0,1,2\n1,2,3\n", PATH),
        (",0,1\n0,1,2\n1,2,3\n", PATH),
        ("id,p,q\n7,1,2\n8,2,3\n", PATH),
        ("from,to,color\n1,2,red\n2,3,blue\n", PATH),
        ("from,to,note\n1,2,a\n2,3,b\n3,3,c\n2,2,d\n1,1,e; f\n", PATH | LOOPS),
        ("3 3\n1 2\n2 3\n1 3\n", PATH | {frozenset("13"): 1}),
        ("# Directed graph\n# Nodes: 3 Edges: 4\n1\t2\n2\t1\n2\t3\n3\t2\n", PATH),
        ("# Undirected graph\n# Nodes: 3 Edges: 2\n1\t2\n2\t1\n2\t3\n3\t2\n", PATH),
        ("p sp 3 4\na 1 2 1\na 2 1 1\na 2 3 1\na 3 2 1\n", PATH),
        ("%MatrixMarket matrix coordinate pattern symmetric\n3 3 3\n2 1\n3 2\n3 3\n", PATH),
    ],
)
def test_small_files(write, text, edges):
    for saved in SAVED[:5]:
        assert edges_of(ms.read_graph(write("g", saved(text)))) == edges


def test_a_first_edge_that_looks_like_counts_is_not_lost(write):
    path = write("triangle.csv", "source,target,weight\n3,2,5\n1,2,1\n1,3,1\n")
    result = ms.solve(ms.maxcut(ms.read_graph(path)))
    assert (result.status, result.value) == ("optimal", 6)


@pytest.mark.parametrize("weight", ["", " 1"])
@pytest.mark.parametrize("name", [int, from_one])
def test_rudy_files_count_from_zero_or_one(write, name, weight):
    graph = petersen(name=name)
    text = "12 15\n" + "".join(f"{u} {v}{weight}\n" for u, v in graph.edges)
    found = ms.read_graph(write("g", text))
    assert found.nodes == [str(name(node)) for node in range(12)]
    assert edges_of(found) == edges_of(graph)
    for length in range(5, len(text.rstrip().rpartition("\n")[0])):
        with pytest.raises(ms.InputError):
            ms.read_graph(write("g", text[:length]))


def test_nodes_are_in_the_order_of_their_numbers_or_of_the_file(write):
    assert ms.read_graph(write("g", "9 10\n10 2\n2 100\n")).nodes == ["2", "9", "10", "100"]
    assert ms.read_graph(write("g", "source C#\nC# target\n")).nodes == ["source", "C#", "target"]
    rooms = "from,to\nHall,Room #1\nHall,Room #2 # upstairs\n"
    assert ms.read_graph(write("g", rooms)).nodes == ["Hall", "Room #1", "Room #2"]
    assert ms.read_graph(write("g", "01 001\n001 1\n")).nodes == ["01", "001", "1"]


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
@pytest.mark.parametrize("form", [sparse.coo_array, np.array])
def test_matrix_market_files(tmp_path, form, symmetry):
    graph = petersen((0.1, -2, 1e-05), from_one)
    scipy_io.mmwrite(tmp_path / "g.mtx", form(nx.to_numpy_array(graph)), symmetry=symmetry)
    assert edges_of(ms.read_graph(tmp_path / "g.mtx")) == edges_of(graph)


def test_an_adjacency_matrix(tmp_path):
    graph = petersen((0.5, -2))
    for header in ("", ",".join(map(str, graph))):
        np.savetxt(tmp_path / "g", nx.to_numpy_array(graph), "%g", ",", header=header, comments="")
        assert edges_of(ms.read_graph(tmp_path / "g")) == edges_of(graph)


GML = "graph [ {} node [ id 1 ] node [ id 2 ] edge [ source 1 target 2 {} ] ]"
GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="k" for="edge" attr.name="Weight" attr.type="double"><default>0.1</default></key>
<graph edgedefault="undirected"><node id="1"/><node id="2"/><node id="3"/>
<edge source="1" target="2"/><edge source="2" target="3"><data key="k">-2.5</data></edge>
</graph></graphml>"""


def test_weights_that_networkx_alone_would_miss(write):
    assert edges_of(ms.read_graph(write("g.graphml", GRAPHML))) == HALVES
    for attribute, weight in [("value 7", 7), ("weight 1e-05", Fraction(1, 10**5))]:
        path = write("g.gml", GML.format("", attribute))
        assert edges_of(ms.read_graph(path)) == {frozenset("12"): weight}


@pytest.mark.parametrize("file", ["g.gml", "g.graphml"])
def test_parallel_edges_of_a_multigraph_add_up(tmp_path, file):
    graph = nx.MultiGraph([(1, 2, {"weight": 0.1}), (2, 1, {"weight": 0.2})])
    NETWORKX[file](graph, tmp_path / file)
    assert edges_of(ms.read_graph(tmp_path / file)) == {frozenset("12"): Fraction(3, 10)}


BANNER = "%%MatrixMarket matrix coordinate real "


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 2 5\n1 2 1\n1 3 1\n", "line 1: this could be the first edge, or the counts"),
        ("3 2\n1 2\n1 3\n", "line 1: this could be the first edge, or the counts"),
        ("4 9\n1 2\n1 3\n", "line 1: this could be the first edge, or the counts"),
        ("0,1,2\n1,2,5\n2,3,5\n", "line 1: .*the header that pandas writes"),
        ("0\t1\n1\t2\n2\t3\n", "line 1: .*the header that pandas writes"),
        ("0;1;2.0\n1;2;3\n", "line 1: .*or an index"),
        ("0,1,3\n1,3,5\n2,5,1\n", "line 1: .*or an index"),
        ("1,2,0,5\n2,3,1,5\n", "line 1: expected two nodes and a weight"),
        ("0 1 1\n1 0 1\n1 1 0\n", "could be an adjacency matrix"),
        ("Person,Friend\nann,bob\nbob,cy\n", "line 1: .*or a header"),
        ("New York Boston 3\nBoston Salem 2\nSalem Lynn 1\n", "line 1: this is not like the edges"),
        ("ann,bob,\nbob,cy,2\ncy,ann,1\n", "line 1: this is not like the edges"),
        ('"from" "to"\n"1" 5 6\n"2" 6 7\n', "line 1: .*give each column a name"),
        ("user,item,stars\n1,2,5\n", "line 1: the ends of the edges are not clear"),
        ("source,target,year\n1,2,1999\n", "numbers named 'year'"),
        ("1 2 {'length': 3}\n", "numbers named 'length'"),
        ("from,to,cost,capacity\n1,2,3,4\n", "could be 'cost' or 'capacity'"),
        ("source,target,weight\n3,2,\n1,2,1\n1,3,1\n", "line 2: the weight must be"),
        ("source,target,weight\n1,2,50%\n", "line 2: the weight must be"),
        ("source,target,weight\n1,2,1\n1,3,1\n,Total,2\n", "line 4: "),
        ("source,target\n1,2\n1,3\n3,NA\n", "line 4: other nodes are numbered"),
        ("Notes\non the graph; see below\n", "line 1: this is not like the edges"),
        ("from,to,weight\nann,bob,n/a\nbob,cy,2\n", "line 2: the weight must be"),
        ("source,target\n1,2\n1,3\n3,\uff12\n", "line 4: other nodes are numbered"),
        ("0.5 1 2\n1.5 2 3\n", "line 1: '0.5' is no name"),
        ("1 -- 2\n2 -- 3\n", "line 1: '--' is no name"),
        ("[1, 2]\n[2, 3]\n", r"line 1: '\[1' is no name"),
        ("1 2 1\n2 3\n3 4 1\n", "line 2: expected 3 cells"),
        ("from;to;weight\n1;2;1,500\n", "line 2: .*decimals or for thousands"),
        ("from;to;weight\n1;2;1.500\n", "line 2: .*decimals or for thousands"),
        ("from;to;weight\n1;2;1.500\n2;3;0,5\n", "line 3: .*both commas and points"),
        ("1 2 1\n1 2 1\n", "line 2: this edge was given before"),
        ("1 2 1\n2 1 3\n", "line 2: this edge was given before, from its other end"),
        ("1 2\n2 1\n2 3\n", "line 2: this edge was given before, from its other end"),
        ("# Directed graph\n1 2\n2 3\n", "line 2: the graph is directed"),
        ("Source,Target,Type\n1,2,Directed\n", "line 2: the graph is directed"),
        ("# Nodes: 3 Edges: 3\n1 2\n2 3\n", "announce 3 edges, but 2 follow"),
        ("p edge 3 2\ne 1 2\n", "announces 2 edges, but 1 follow"),
        ("p cnf 3 1\n1 2 0\n", "line 1: expected a DIMACS file of the kind"),
        ("p sp 2 1\na 1 2 5\n", "line 2: the graph is directed"),
        (BANNER + "general\n2 2 1\n1 2 1\n", "line 3: the graph is directed"),
        (BANNER + "general\n2 3 1\n1 2 1\n", "must be square"),
        (BANNER + "skew-symmetric\n2 2 1\n2 1 1\n", "real and symmetric"),
        (BANNER + "symmetric\n2 2 2\n2 1 1\n1 2 1\n", "line 4: this entry was given before"),
        (BANNER + "symmetric\n2 2 1\n2 1 1,5\n", "line 3: expected 3 numbers"),
        (BANNER + "symmetric\n2 2 2\n2 1 1\n", "announces 2 values, but 1 follow"),
        (GML.format("directed 1", ""), "from '1' to '2': the graph is directed"),
        (GML.format("", "weight NAN"), "the weight must be a finite number"),
        (GML.format("", "]"), "not valid GML"),
        (GRAPHML[:-5], "not valid GraphML"),
        (GRAPHML.replace('<node id="3"/>', '<node id="3"><graph /></node>'), "nested"),
    ],
)
def test_what_could_be_misread_is_refused(write, text, message):
    with pytest.raises(ms.InputError, match=message):
        ms.read_graph(write("g", text))


def test_random_lists_are_read_rightly_or_refused(write):
    rng = np.random.default_rng(0)
    read = 0
    for seed in range(300):
        size = int(rng.integers(3, 8))
        pairs = list(nx.gnm_random_graph(size, size + 1, seed=seed).edges)
        rows = rng.permuted(rng.permutation(pairs), axis=1) + rng.integers(2)
        weights = rng.integers(1, 6, len(rows)) if seed % 2 else np.ones(len(rows), dtype=int)
        cells = np.column_stack([rows, weights])[:, : 2 + seed % 2]
        path = write("g", table_text(cells.tolist(), delimiter=" ,;"[seed % 3]))
        with contextlib.suppress(ms.InputError):
            found = edges_of(ms.read_graph(path))
            assert found == dict(
                zip((frozenset(map(str, row)) for row in rows), weights, strict=True)
            )
            read += 1
    assert read > 200


MUTATED = [
    "from;to;weight\n1;2;0,5\n2;3;1\n",
    "a b {'weight': 1}\nb c {}\n",
    ",a,b\na,0,1\nb,1,0\n",
    "c\np edge 3 2\ne 1 2\ne 2 3\n",
    BANNER + "symmetric\n3 3 2\n2 1 1\n3 1 2\n",
    GML.format("", "weight 1.5"),
    GRAPHML,
]


@settings(max_examples=400)
@given(
    st.sampled_from(MUTATED),
    st.integers(0, 10**6),
    st.integers(0, 9),
    st.text('019-.e \t\n[]{},;#%"x', max_size=4),
)
def test_mutated_files_give_a_graph_or_a_message(tmp_path_factory, text, place, cut, inserted):
    path = tmp_path_factory.getbasetemp() / "mutated"
    place %= len(text)
    path.write_text(text[:place] + inserted + text[place + cut :])
    with contextlib.suppress(ms.InputError):
        assert isinstance(ms.read_graph(path), ms.Graph)


TYPED = [0.1, Fraction(1, 3), 10**16 + 1]


@pytest.mark.parametrize("weight", TYPED)
def test_weights_typed_in_python_are_kept_exactly(weight):
    meant = Fraction(str(weight))
    matrix = [[0, weight], [weight, 0]]
    graph = ms.Graph(["a", "b"], [[0, 1]], [weight])
    assert (graph.weights.dtype, graph.weights.tolist()) == (np.float64, [float(weight)])
    given_graphs = [graph, matrix, nx.Graph([(0, 1, {"weight": weight})])]
    if not isinstance(weight, Fraction):
        given_graphs.append(sparse.csr_array(np.array(matrix)))
    for given_graph in given_graphs:
        coefficients = ms.maxcut(given_graph).objective.flat.terms.coefficients
        assert exact_values(coefficients).tolist() == [meant / 2, -meant / 2]
    assert exact_values(ms.qubo(matrix).objective.flat.terms.coefficients).tolist() == [2 * meant]


def test_weights_that_are_changed_in_place_count():
    graph = ms.Graph(["a", "b"], [[0, 1]], [0.1])
    graph.weights[0] = 7
    assert ms.maxcut(graph).objective({"a": 1, "b": -1}) == 7
