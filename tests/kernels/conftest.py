import pytest

from curvesmith.kernels import targets


@pytest.fixture(params=targets.TARGETS, ids=lambda target: target.name)
def target(request):
    """Each instruction set that this processor can run."""
    if request.param not in targets.runnable():
        pytest.skip(f"this processor cannot run {request.param.name}")
    return request.param
