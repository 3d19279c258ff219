import gzip
import tempfile

import pytest
from model_files import MODELS

import momentsos as ms
from momentsos.files import text
from momentsos.formats import read_sdpa


def packed(folder, name, content):
    path = folder / name
    path.write_bytes(gzip.compress(content.encode()))
    return path


@pytest.mark.parametrize("name", MODELS)
def test_a_gzipped_model_is_the_plain_one(write, tmp_path, name):
    plain = ms.read(write(name, MODELS[name]))
    problem = ms.read(packed(tmp_path, f"{name}.GZ", MODELS[name]))
    assert problem.variables.names == plain.variables.names
    point = dict(zip(plain.variables.names, [2, 5, 1, 6, 27.5], strict=False))
    assert problem.objective(point) == 27.5
    assert problem.inequalities(point).tolist() == plain.inequalities(point).tolist()


def test_gzipped_graphs_and_programs_are_read(tmp_path):
    assert ms.read_graph(packed(tmp_path, "g.gz", "2 1\n1 2 7\n")).weights.tolist() == [7]
    assert read_sdpa(packed(tmp_path, "p.dat-s.gz", "1\n1\n1\n3\n1 1 1 1 1")).rhs.tolist() == [3]
    with pytest.raises(ms.InputError, match=r"q\.sparse\.gz: .*holds a QUBO"):
        ms.read_graph(packed(tmp_path, "q.sparse.gz", "2 1\n1 2 7\n"))


@pytest.mark.parametrize(
    ("name", "ending"), [("a.b/m.LP.gz", ".lp"), ("m.1.lp", ".lp"), ("a.b/g.gz", ""), ("g", "")]
)
def test_the_ending_of_a_format(name, ending):
    assert text.format_ending(name) == ending


def test_damaged_files_are_named_and_no_copy_is_left(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    path = packed(tmp_path, "m.pip.gz", MODELS["m.pip"])
    with text.reading(path) as file:
        assert (file.name, file.parent.parent) == ("m.pip", scratch)
    whole = path.read_bytes()
    for damaged in (whole[:-9], whole[:30] + b"x" + whole[31:], b"Minimize"):
        path.write_bytes(damaged)
        with pytest.raises(ms.InputError, match=r"m\.pip\.gz: not a gzip file, or a damaged one"):
            ms.read(path)
    assert not list(scratch.iterdir())


def test_the_limit_is_on_the_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 1000)
    assert len(ms.read_graph(packed(tmp_path, "g.gz", "2 1\n1 2 7".ljust(1000))).nodes) == 2
    with pytest.raises(ms.TooLargeError, match="unpacks to more than the limit"):
        ms.read_graph(packed(tmp_path, "g.gz", "2 1\n1 2 7".ljust(1001)))
