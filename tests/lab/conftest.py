import json

import pytest


@pytest.fixture
def lab(reference):
    return reference / "lab"


@pytest.fixture
def answers(lab):
    """R's, SciPy's and lmfit's."""
    return json.loads((lab / "reference.json").read_text())
