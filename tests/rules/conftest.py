import pytest

from tests.rules.support import SAID, Developer
from tests.wiring.conftest import machine  # noqa: F401 - a fixture


@pytest.fixture
def sam(make_db, tmp_path):
    """Three sessions in the shop asked for a changelog entry, each in other words."""
    developer = Developer(make_db("empty"), tmp_path)
    developer.files = developer.says(*SAID)
    developer.run()
    return developer
