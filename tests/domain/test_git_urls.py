import pytest

from retinue.domain.git_urls import same_repository


@pytest.mark.parametrize(
    ("url", "same"),
    [
        ("git@git.example:Acme/app.git", True),
        ("ssh://git@git.example:2222/acme/app", True),
        ("https://git.example/acme/app/", True),
        ("https://git.example:443/acme/app", True),
        ("https://git.example:3000/acme/app", False),
        ("https://git.example/acme/app2", False),
        ("https://other.example/acme/app", False),
        ("../acme/app", False),
    ],
)
def test_a_repository_is_the_same_under_any_protocol(url, same):
    assert same_repository("https://git.example/acme/app.git", url) == same
