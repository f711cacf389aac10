import pytest

from tests.support.ledger import Ledger, migrated_database


@pytest.fixture(scope="session")
def ledger_url(servers):
    return migrated_database(servers)


@pytest.fixture
def ledger(ledger_url):
    with Ledger(ledger_url) as ledger:
        yield ledger
