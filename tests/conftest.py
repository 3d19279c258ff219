import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The test processes share the cores, and BLAS threads that wait for one are very slow.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--data",
        default=str(Path(__file__).parents[2] / "shared" / "data"),
        help="folder of public benchmark files; tests that need it skip without it",
    )


@pytest.fixture(scope="session")
def data(request):
    folder = Path(request.config.getoption("--data"))
    if not folder.is_dir():
        pytest.skip("the folder of public benchmark files is absent; give it with --data")
    return folder


@pytest.fixture
def write(tmp_path):
    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content.encode(encoding))
        return path

    return write
