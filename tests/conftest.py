"""Datasets that several test files read. None of them may be changed."""

import pytest

import paracosm
from tests.support import trajectories
from tests.support.paths import TEST_WORLDS

# These take minutes, so they run only when named: `make test-install` and `make test-integrations`.
collect_ignore_glob = ["test_install.py", "*_integration.py"]


@pytest.fixture(autouse=True)
def no_kept_runs_under_patches(request):
    """The cache of runs knows the package by its source, so a patched package must neither fill it nor read it."""
    with pytest.MonkeyPatch.context() as patch:
        if "monkeypatch" in request.fixturenames:
            patch.setenv("PARACOSM_CACHE_MB", "0")
        yield


@pytest.fixture(scope="session")
def harbour(tmp_path_factory):
    return paracosm.generate("harbour", 360, out=tmp_path_factory.mktemp("harbour"), seed=1, hops="0-5", workers=1)


@pytest.fixture(scope="session")
def office(tmp_path_factory):
    world = TEST_WORLDS / "office.world"
    return paracosm.generate(world, 1200, out=tmp_path_factory.mktemp("office"), hops="0-1", workers=1)


@pytest.fixture(scope="session")
def eventful():
    return trajectories.eventful()
