from contextlib import closing

import pytest
from support import connect


@pytest.fixture
def db():
    with closing(connect()) as connection:
        yield connection
