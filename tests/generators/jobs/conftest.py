import pytest

import paracosm
from tests.support.paths import TEST_WORLDS


@pytest.fixture(scope="package")
def jobs():
    return paracosm.generate(TEST_WORLDS / "overdue.world", 100, kinds="job", size=60, workers=1)
