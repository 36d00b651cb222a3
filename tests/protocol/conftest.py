import pytest

from support.editor import in_process


@pytest.fixture
def editor(no_time_limits):
    with in_process() as running:
        yield running
