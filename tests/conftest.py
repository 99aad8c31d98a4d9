import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("DIALOGGRAPH_DATA")
    if not folder:
        pytest.skip("DIALOGGRAPH_DATA is not set")
    return Path(folder)
