import pytest
from retinue.domain.text.git_text import commit_subject, same_repository


@pytest.mark.parametrize(
    ("url", "same"),
    [
        ("git@git.example:Acme/app.git", True),
        ("ssh://git@git.example:2222/acme/app", True),
        ("https://git.example/acme/app/", True),
        ("https://git.example/acme/app2", False),
        ("https://other.example/acme/app", False),
        ("../acme/app", False),
    ],
)
def test_a_repository_is_the_same_under_any_protocol(url, same):
    assert same_repository("https://git.example/acme/app.git", url) == same


@pytest.mark.parametrize(
    ("title", "subject"),
    [
        ("Fixes #12 for @acme/all", "Fixes issue #12 for acme/all"),
        (
            "closes: acme/app#3, resolve https://git.example/1",
            "closes issue acme/app#3, resolve issue https://git.example/1",
        ),
        ("fix the mail to a@b.example", "fix the mail to a@b.example"),
    ],
)
def test_a_commit_closes_no_issue_and_notifies_nobody(title, subject):
    assert commit_subject(title) == subject
