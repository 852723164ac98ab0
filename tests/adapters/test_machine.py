import os
from urllib.request import proxy_bypass_environment

import pytest

from retinue.adapters.machine import inherited, settle_proxies


@pytest.mark.parametrize(
    ("exempt", "direct"),
    [({}, False), ({"NO_PROXY": "a.test, wiki.test"}, True), ({"no_proxy": "*"}, True), ({"no_proxy": ""}, False)],
)
def test_loopback_joins_the_hosts_that_skip_the_proxy_and_programs_inherit_it_all(monkeypatch, exempt, direct):
    given = {"https_proxy": "http://127.0.0.1:9", "SSL_CERT_FILE": "/etc/ours.pem", "OPENAI_API_KEY": "secret"}
    monkeypatch.setattr(os, "environ", given | exempt)
    settle_proxies()
    assert [proxy_bypass_environment(host) for host in ("localhost:80", "127.0.0.1", "wiki.test")] == [
        True,
        True,
        direct,
    ]
    assert inherited().keys() == {"https_proxy", "SSL_CERT_FILE", "no_proxy", "NO_PROXY"}
