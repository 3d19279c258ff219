"""A check that the budget cuts short does not call a true certificate false."""

import pytest

import momentsos as ms


@pytest.fixture(scope="module")
def certificate():
    x = ms.variables("x", lower=-1, upper=1)
    return ms.solve(ms.minimize(x**4 - x)).certificate


def test_a_check_without_time_raises(certificate):
    with ms.Budget(1).ending_earlier(100).applied(), pytest.raises(ms.OutOfTimeError):
        ms.check(certificate)


def test_a_check_without_memory_says_so(certificate, monkeypatch):
    monkeypatch.setattr("momentsos.proof.remainder._BYTES_PER_TERM", 1e12)
    with ms.Budget(memory_limit=1).applied():
        with pytest.raises(ms.TooLargeError, match="the proof"):
            ms.check(certificate)
        result = ms.recheck(certificate, arithmetic="floating")
    assert (result.valid, result.arithmetic) == (False, None)
    assert "memory" in result.message
