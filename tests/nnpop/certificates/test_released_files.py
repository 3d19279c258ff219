"""What earlier releases stored about networks still opens, with the models that it is about."""

import importlib.util
import shutil
from pathlib import Path

import pytest

import nnpop
from nnpop.verification import robustness

FOLDER = Path(__file__).parents[2] / "released_networks"
_SPEC = importlib.util.spec_from_file_location("write", FOLDER / "write.py")
write = importlib.util.module_from_spec(_SPEC)
_SPEC.loader.exec_module(write)

pytestmark = pytest.mark.parametrize("release", ["0.2.0", "0.6.0"])


@pytest.mark.parametrize("name", write.NETWORKS)
def test_certificates(release, name):
    network = nnpop.load(FOLDER / name)
    x, _, labels = write.samples(network)
    of_samples = write.SCALING | {"data": (x, labels)}
    for kind, keywords in ("maximum", {}), ("lipschitz", {}), ("robust", of_samples):
        path = FOLDER / release / f"{Path(name).stem}.{kind}.cert"
        assert nnpop.check(path), kind
        assert nnpop.check(path, network=network, **keywords), kind


@pytest.mark.parametrize("name", write.NETWORKS)
def test_a_journal_of_verdicts_is_resumed(release, name, tmp_path, monkeypatch):
    shutil.copy(FOLDER / release / "journal.jsonl", tmp_path)
    before = (tmp_path / "journal.jsonl").read_bytes()
    if (release, name) != ("0.2.0", "smooth.onnx"):  # its sigmoid was read as another function
        monkeypatch.setattr(robustness._Work, "__call__", None)
    results = write.certify_both(nnpop.load(FOLDER / name), tmp_path)
    assert [len(result.samples) for result in results] == [3, 3]
    assert (tmp_path / "journal.jsonl").read_bytes().startswith(before)


@pytest.mark.slow
def test_a_sweep_is_resumed(release, tmp_path):
    shutil.copytree(FOLDER / release / "sweep", tmp_path / "sweep")
    (journal,) = (tmp_path / "sweep").glob("*.jsonl")
    before = journal.read_bytes()
    write.sweep_all(tmp_path / "sweep")
    assert journal.read_bytes().startswith(before)
    # The rows of 0.2.0 do not say which function they are about, so they are solved again.
    assert (journal.read_bytes() == before) == (release != "0.2.0")
