import gc

import pytest
from hypothesis import settings

import tests.guard.sitecustomize  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.installation")


def pytest_addoption(parser):
    parser.addoption("--save-histories", metavar="NAME", help="Keep today's workflow histories, to replay from now on.")
    parser.addoption("--screenshots", metavar="FOLDER", help="Save a picture of each page of the team room.")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keep every platform's SDK out of garbage collections, which would take a quarter of a test's processor time."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000)
        gc.enable()


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no process is left to finish one alone."""
    items.sort(key=lambda item: item.path.parent.name not in ("chaos", "stories"))


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """One server for all the tests of this process. A test that kills PostgreSQL starts its own."""
    from tests.servers import Postgres

    with Postgres(tmp_path_factory.mktemp("postgres")) as server:
        yield server


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    """One real Gitea for all the tests of this process, each of which makes repositories of its own."""
    from tests.gitea import GiteaServer

    with GiteaServer(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture(scope="session")
def migrated(postgres, tmp_path_factory):
    """A database with the schema, which is quicker to copy than to build."""
    from retinue.adapters.config import Home
    from retinue.adapters.store import Store

    home = Home(tmp_path_factory.mktemp("migrated"))
    postgres.serve(home.path)
    Store(home).engine.dispose()
    return home.secret("RETINUE_DATABASE")


@pytest.fixture(params=["sqlite", "postgresql"])
def either_home(request, tmp_path):
    """An empty home on each of the databases."""
    from retinue.adapters.config import Home

    if request.param != "sqlite":
        template = None if request.param == "bare postgresql" else request.getfixturevalue("migrated")
        request.getfixturevalue("postgres").serve(tmp_path, template)
    return Home(tmp_path)
