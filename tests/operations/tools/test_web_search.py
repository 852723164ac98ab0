import pytest
import yaml

from retinue.adapters.config import Home, read_settings
from retinue.domain.errors import Refused, RetinueError
from retinue.domain.scope import Caller
from retinue.operations.runtime import Runtime
from retinue.operations.tools.web_search import WebSearch, check_search
from tests.domain.organisation import acme
from tests.standins.web_search import SearchStandIn

CALLER = Caller(acme(), "fe-1", "fe-1", agent=True)


@pytest.fixture
def service():
    with SearchStandIn() as service:
        yield service


@pytest.fixture
async def runtime(tmp_path):
    runtime = Runtime(Home(tmp_path))
    yield runtime
    await runtime.close()


def use(runtime, service, provider, key=SearchStandIn.key):
    search = {"provider": provider, "baseUrl": service.url, "keyEnv": "TEST_SEARCH_KEY"}
    runtime.home.settings_file.write_text(yaml.safe_dump({"search": search}))
    runtime.home.set_secret("TEST_SEARCH_KEY", key)


@pytest.mark.parametrize("provider", ["searxng", "brave", "tavily"])
async def test_results_are_plain_clipped_marked_untrusted_and_never_fetched(runtime, service, provider):
    use(runtime, service, provider)
    service.pages[1:3] = [("Script", "javascript:alert(1)", ""), ("Long\x1b", service.url, "茶" * 9000)]
    found = await WebSearch(query="茶", limit=2).run(runtime, CALLER)
    assert [(hit.title, hit.snippet) for hit in found.results] == [
        ("Page 0", "About tea & 0"),
        ("Long", "茶" * 499 + "…"),
    ]
    assert str(found).startswith("Untrusted")
    assert len(service.calls) == 1
    service.pages.clear()
    assert str(await WebSearch(query="tea").run(runtime, CALLER)) == "No results."


@pytest.mark.parametrize("key", ["WrongKey", "WrongKey\nwith a break"])
async def test_a_wrong_key_is_named_and_not_shown(runtime, service, key):
    use(runtime, service, "brave", key)
    with pytest.raises(Refused, match="TEST_SEARCH_KEY") as refusal:
        await check_search(runtime)
    assert "WrongKey" not in str(refusal.value)


@pytest.mark.parametrize(
    ("fault", "fix"),
    [
        ((403, {}), "search.formats"),
        ((429, {}), "quota"),
        ((200, ["other"]), "baseUrl"),
        ((200, {"results": [], "padding": "x" * 2_100_000}), "baseUrl"),
    ],
)
async def test_a_failure_says_what_to_mend(runtime, service, fault, fix):
    use(runtime, service, "searxng")
    service.faults["/search"] = fault
    with pytest.raises(Refused, match=fix):
        await check_search(runtime)


async def test_without_a_service_the_caller_learns_where_to_add_one(runtime):
    with pytest.raises(Refused, match=r"add search: to retinue\.yml"):
        await WebSearch(query="tea").run(runtime, CALLER)


@pytest.mark.parametrize("entry", ["{provider: searxng}", "{provider: other}", "{provider: brave, apiKey: hunter22}"])
def test_a_faulty_search_entry_is_refused_without_quoting_a_key(entry):
    with pytest.raises(RetinueError) as error:
        read_settings(f"search: {entry}")
    assert "hunter22" not in str(error.value)
