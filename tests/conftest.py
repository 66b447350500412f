from pathlib import Path

import pytest

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


@pytest.fixture
def reference():
    """The folder of public reference data, which is kept outside the repository."""
    if not REFERENCE.is_dir():
        pytest.skip("the public reference data is not at ../shared/reference")
    return REFERENCE
