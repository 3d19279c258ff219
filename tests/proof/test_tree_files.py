"""Trees in files and in logs."""

import copy
import errno
import gc
import gzip
import json
import pickle
import shutil
import struct
import tempfile
import tracemalloc
import zipfile
import zlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from certificate_files import STORED, mutate
from click.testing import CliRunner
from hand_tree import (
    OPTIMUM,
    combination,
    doubles,
    hand_certificate,
    hand_nodes,
    long_certificate,
    verdicts,
    with_node,
)

import momentsos as ms
from momentsos.cli.main import main
from momentsos.files import container
from momentsos.files.chunks import chunk_of, table_in
from momentsos.files.layouts import first_difference
from momentsos.proof import files
from momentsos.proof.certificate import Identity, Squares
from momentsos.proof.schema import record_of
from momentsos.proof.trees import log as log_module
from momentsos.proof.trees.cases import NodeProof
from momentsos.proof.trees.log import NodeLog
from momentsos.proof.trees.relaxed import Relaxed


@pytest.fixture
def path(tmp_path):
    ms.write_certificate(hand_certificate(), tmp_path / "tree.cert")
    return tmp_path / "tree.cert"


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(log_module, "_CHUNK_BYTES", 20_000)
    monkeypatch.setattr(log_module, "_HELD_BYTES", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**40))


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_nodes(path, data):
    """A copy of the file with these bytes for its nodes, or with no such member."""
    with zipfile.ZipFile(changed := path.with_name("changed.cert"), "w") as archive:
        for name, member in (members(path) | {"nodes.bin": data}).items():
            if member is not None:
                archive.writestr(name, member)
    return changed


def is_same(nodes, others):
    return first_difference(record_of(list(nodes)), record_of(list(others)), "nodes") is None


def test_a_tree_comes_back_from_its_file_and_is_written_again_to_the_same_bytes(path):
    before = path.read_bytes()
    certificate = ms.read_certificate(path)
    assert is_same(certificate.tree.nodes, hand_nodes().values())
    assert verdicts(path) == {True}
    ms.write_certificate(certificate, path)
    assert path.read_bytes() == before


def test_numbers_are_stored_narrowly_only_where_that_loses_nothing():
    weights = [0.5, 0.1, 1e-50, 1e50, float(np.float32(0.1))]
    for number, weight in zip([127, 255, 256, 2**15, 2**31], weights, strict=True):
        nodes = [NodeProof(2**63 - 1, (combination({number: weight}),))]
        assert is_same(NodeLog.of_chunks(NodeLog.of(nodes).chunks()), nodes)


def test_the_nodes_can_be_read_from_the_documented_format_alone(path):
    data = members(path)["nodes.bin"]
    count, text_size, data_size, packed_size = struct.unpack_from("<4I", data)
    both = zlib.decompress(data[16:])
    assert (count, len(both), len(data)) == (7, text_size + data_size, 16 + packed_size)

    def resolved(record):
        if "dtype" not in record:
            return record
        size = np.prod(record["shape"])
        return np.frombuffer(both, record["dtype"], size, text_size + record["offset"]).tolist()

    table = json.loads(both[:text_size], object_hook=resolved)
    assert table["children"] == {"lengths": [2, 2, 2, 0, 0, 0, 0], "table": [1, 2, 3, 4, 5, 6]}
    assert table["split"] == {
        "present": [True] * 3 + [False] * 4,
        "table": {
            "kinds": ["Interval", "Complementarity"],
            "which": [0, 1, 0],
            "tables": [{"column": [2, 0], "below": [0, 1], "above": [1, 1]}, {"product": [1]}],
        },
    }


def test_the_stored_file_of_version_2_checks():
    assert verdicts(STORED / "tree.v2.cert") == {True}


def test_only_a_proof_that_needs_version_2_gets_it(path, monkeypatch):
    def version():
        return json.loads(members(path)["certificate.json"])["version"]

    assert version() == 2
    old = STORED / "every_lemma.v1.cert"
    ms.write_certificate(ms.read_certificate(old), path)
    assert members(path) == members(old)
    monkeypatch.setattr(files, "VERSION_1_LEMMAS", files.VERSION_1_LEMMAS - {"Box"})
    ms.write_certificate(ms.read_certificate(old), path)
    assert version() == 2
    assert ms.check(ms.read_certificate(path))


def test_a_certificate_outlives_its_file(path, small_chunks):
    ms.write_certificate(long_certificate(100), path)
    zipped = path.with_suffix(".gz")
    zipped.write_bytes(gzip.compress(path.read_bytes()))
    certificates = [ms.read_certificate(path), ms.read_certificate(zipped)]
    path.write_bytes(b"something else")
    zipped.unlink()
    for certificate in certificates:
        assert len(certificate.tree.nodes) == 207
        assert verdicts(certificate) == {True}


def test_a_write_that_fails_half_way_leaves_the_old_file(path, small_chunks, monkeypatch):
    before = path.read_bytes()
    with pytest.raises(ms.InputError, match="does not hold what its classes declare"):
        ms.write_certificate(hand_certificate(with_node(5, deductions=("text",))), path)
    monkeypatch.setattr(container, "MAX_FILE_BYTES", len(before) + 2000)
    with pytest.raises(ms.TooLargeError, match="past the limit"):
        ms.write_certificate(long_certificate(500), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_truncated_or_damaged_file_is_refused(path):
    whole = path.read_bytes()
    data = members(path)["nodes.bin"]
    for length in (3, 16, len(data) - 1):
        with pytest.raises(ms.InputError, match="end within a chunk"):
            ms.recheck(with_nodes(path, data[:length]))
    with pytest.raises(ms.InputError, match="content must be"):
        ms.recheck(with_nodes(path, None))
    with pytest.raises(ms.TooLargeError, match="a chunk of nodes is past the limits"):
        ms.recheck(with_nodes(path, struct.pack("<4I", 1, 10, 2**30, 10)))
    flipped = data[:40] + bytes([data[40] ^ 1]) + data[41:]
    miscounted = struct.pack("<I", 6) + data[4:]
    for damaged in (b"", flipped, miscounted, data + data):
        assert verdicts(with_nodes(path, damaged)) == {False}
    for damaged in (whole[:-30], whole.replace(data, flipped)):
        path.write_bytes(damaged)
        with pytest.raises(ms.InputError, match="damaged"):
            ms.recheck(path)


def test_a_file_that_lacks_its_last_chunk_is_rejected(path, small_chunks):
    *chunks, last = NodeLog.of(long_certificate(100).tree.nodes).chunks()
    assert verdicts(with_nodes(path, b"".join([*chunks, last]))) == {True}
    assert verdicts(with_nodes(path, b"".join(chunks))) == {False}


@pytest.mark.parametrize("arithmetic", ["exact", "floating"])
def test_an_unknown_kind_and_sizes_past_the_limits_are_named(path, arithmetic):
    def message(chunk):
        return ms.recheck(with_nodes(path, chunk), arithmetic=arithmetic).message

    data = members(path)["nodes.bin"]
    table = table_in(data)
    table["split"]["table"]["kinds"][0] = "Orbit"
    assert "unknown split 'Orbit'" in message(chunk_of(table, 7))
    table = table_in(data)
    table["deductions"]["lengths"][0] = 2**62
    assert "more rows than the limit" in message(chunk_of(table, 7))
    huge = Squares(np.zeros((1, 0), int), np.zeros((1, 10**6, 0), int), np.zeros((1, 10**6, 0)))
    nodes = [NodeProof(0, (Relaxed(0.0, (), Identity((huge,), ())),))]
    assert "Gram matrices are past the limit" in message(*NodeLog.of(nodes).chunks())


def test_no_change_to_a_chunk_proves_a_false_claim_or_crashes_a_checker(path):
    rng = np.random.default_rng(0)
    data = members(path)["nodes.bin"]
    false = hand_certificate(bound=OPTIMUM + 0.01)
    for _ in range(80):
        mutate(table := table_in(data), rng)
        nodes = NodeLog.of_chunks([chunk_of(table, 7)])
        assert verdicts(replace(false, tree=replace(false.tree, nodes=nodes))) == {False}


def heavy_nodes(count):
    rng = np.random.default_rng(0)
    for label in range(count):
        yield NodeProof(label, (replace(combination({}), weights=doubles(*rng.random(1000))),))


def test_a_long_log_holds_little_memory_and_leaves_no_file(small_chunks, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert is_same(NodeLog.of(heavy_nodes(20)), heavy_nodes(20))
    tracemalloc.start()
    try:
        log = NodeLog.of(heavy_nodes(250))
        labels = [node.label for node in log]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert labels == list(range(250))
    assert peak < 250 * 8000 / 2
    file = log._spool._file
    del log
    gc.collect()
    assert file.closed
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("failure", ["error", "short write", "little space"])
def test_a_full_disk_loses_no_node(small_chunks, monkeypatch, failure):
    nodes = list(heavy_nodes(30))
    log = NodeLog.of(nodes[:10])
    file = log._spool._file

    def write(data):
        file.write(data[:100])
        if failure == "short write":
            return 100
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        if failure == "little space":
            patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**6))
        else:
            patch.setattr(log._spool, "_file", SimpleNamespace(seek=file.seek, write=write))
        end = log._spool._end
        log.extend(nodes[10:20])
        assert log._spool._end == end
    log.extend(nodes[20:])
    assert is_same(log, nodes)


def test_a_certificate_with_a_spilled_log_can_be_pickled_and_copied(small_chunks):
    certificate = long_certificate(100)
    certificate = hand_certificate(NodeLog.of(certificate.tree.nodes))
    assert certificate.tree.nodes._spool._file is not None
    copies = [pickle.loads(pickle.dumps(certificate)), copy.deepcopy(certificate)]
    del certificate
    assert all(map(ms.check, copies))


def test_the_command_checks_a_tree(path):
    checked = CliRunner().invoke(main, ["check", str(path), "--json"])
    verdict = json.loads(checked.output)
    assert (checked.exit_code, verdict["valid"], verdict["nodes"]) == (0, True, 7)
    refused = CliRunner().invoke(main, ["check", str(path), "--identity"])
    assert refused.exit_code == 2
    assert "tree of cases" in refused.output
