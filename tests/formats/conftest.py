import pytest

from tests.formats.files import FOLDERS


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    """The fixtures of one version."""
    return request.param
