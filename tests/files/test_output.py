"""Outputs are whole or absent, replace no input, and cannot lose an answer."""

import errno
import json
import os
import stat

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import momentsos as ms
from momentsos.cli.main import main
from momentsos.files.output import require_writable, write_figure, writing, writing_bytes
from nnpop.cli.main import main as nnpop_main

MODEL = "Minimize\n obj: x\nSubject To\n c: x >= 2\nEnd\n"


@pytest.fixture
def full_disk(monkeypatch):
    calls = []

    def fsync(descriptor):
        calls.append(descriptor)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    yield
    assert calls


def write_text(path):
    with writing(path) as stream:
        stream.write("new")


def write_bytes(path):
    with writing_bytes(path) as stream:
        stream.write(b"new")


def write_plot(path):
    write_figure(Figure(figsize=(1, 1)), path, dpi=10)


@pytest.mark.parametrize("writer", [write_text, write_bytes, write_plot])
def test_a_failed_write_leaves_the_old_file(writer, write, full_disk):
    path = write("out.png", "old")
    with pytest.raises(ms.InputError, match=r"out\.png: No space"):
        writer(path)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_an_error_in_the_block_leaves_no_file(tmp_path):
    def interrupted():
        with writing(tmp_path / "out") as stream:
            stream.write("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert not list(tmp_path.iterdir())


def test_a_file_keeps_its_mode_and_its_link(write, tmp_path):
    path = write("private", "old")
    path.chmod(0o600)
    (tmp_path / "link").symlink_to(path)
    write_text(tmp_path / "link")
    assert path.read_text() == "new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_plot_has_the_format_of_its_suffix(tmp_path):
    write_plot(tmp_path / "a.PDF")
    assert (tmp_path / "a.PDF").read_bytes().startswith(b"%PDF")
    with pytest.raises(ms.InputError, match="not supported"):
        write_plot(tmp_path / "a.docx")
    assert not (tmp_path / "a.docx").exists()


@pytest.mark.parametrize("name", ["m.lp", "./m.lp", "folder/../m.lp", "soft", "hard"])
def test_a_certificate_does_not_replace_the_problem(name, write, tmp_path, monkeypatch):
    path = write("m.lp", MODEL)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    (tmp_path / "soft").symlink_to(path)
    (tmp_path / "hard").hardlink_to(path)
    outcome = CliRunner().invoke(main, ["solve", str(path), "--certificate", name])
    assert outcome.exit_code == 2
    assert "would replace" in outcome.stderr
    assert path.read_text() == MODEL
    with pytest.raises(ms.InputError, match="would replace"):
        require_writable(name, [None, np.zeros(2), path])


@pytest.mark.parametrize(
    ("group", "words"),
    [
        (main, "export a.json -o a.json"),
        (main, "maxcut a.json --certificate a.json"),
        (nnpop_main, "verify n.onnx a.json --result a.json"),
        (nnpop_main, "verify a.json p.vnnlib --certificate a.json"),
        (nnpop_main, "verify n.onnx p.vnnlib --certificate new --result ./new"),
        (nnpop_main, "certify n.onnx a.json --norm 2 --radius 1 --certificate a.json"),
        (nnpop_main, "lipschitz n.onnx --norm 2 --center a.json --certificate a.json"),
        (nnpop_main, "reach a.json --plot a.json"),
    ],
)
def test_no_command_replaces_an_input(group, words, write, tmp_path, monkeypatch):
    path = write("a.json", "input")
    monkeypatch.chdir(tmp_path)
    outcome = CliRunner().invoke(group, words.split())
    assert outcome.exit_code == 2
    assert "would replace" in outcome.stderr
    assert path.read_text() == "input"


def test_the_command_prints_its_answer_when_writing_fails(write, tmp_path, full_disk):
    words = ["solve", str(write("m.lp", MODEL)), "--certificate", str(tmp_path / "c"), "--json"]
    outcome = CliRunner().invoke(main, words)
    assert outcome.exit_code == 2
    assert json.loads(outcome.stdout)["bound"] == pytest.approx(2)
    assert "No space" in outcome.stderr


def test_solve_returns_its_result_when_writing_fails(write, tmp_path, full_disk):
    with pytest.warns(ms.OutputWarning, match="No space"):
        result = ms.solve(ms.read(write("m.lp", MODEL)), certificate=tmp_path / "c")
    assert result.bound == pytest.approx(2)
    assert "No space" in result.message
    assert not (tmp_path / "c").exists()
