import pytest

import paracosm
from tests.support.paths import TEST_WORLDS


@pytest.fixture(scope="package")
def talks():
    return [*paracosm.generate(TEST_WORLDS / "claims_desk.world", 250, kinds="conversation", size=40, workers=1)]
