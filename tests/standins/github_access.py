"""Who may do what on the GitHub stand-in: a token, or an App and the short-lived tokens that it is given."""

import functools
import secrets
from base64 import b64decode

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.standins.github_model import Json, Repository
from tests.standins.github_site import Refusal, Site

TOKEN = "ghp_standInTokenThatMustNeverBeShown"
LOGIN = "retinue-bot"
APP_ID, APP_SLUG = "4242", "retinue-app"


@functools.cache
def _key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


def private_key() -> str:
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    return _key().private_bytes(*form).decode()


class Access:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.token: str | None = TOKEN
        """None once it is revoked."""
        self.scopes: str | None = "repo"
        """None makes the token a fine-grained one."""
        self.permissions = dict.fromkeys(("contents", "issues", "pull_requests"), "write")
        self.permissions |= dict.fromkeys(("checks", "statuses", "actions"), "read")
        self.issued: dict[str, tuple[list[str], float]] = {}
        """Each installation token's repositories and expiry."""

    def login(self, authorization: str, repo: Repository | None = None) -> str:
        scheme, _, token = authorization.partition(" ")
        if scheme == "Basic":
            token = b64decode(token).decode().partition(":")[2]
        names, expiry = self.issued.get(token, ([], 0))
        if token != self.token and expiry <= self._site.time():
            raise Refusal(401, "Bad credentials")
        if repo and (repo.hidden or (token != self.token and repo.name.lower().partition("/")[2] not in names)):
            raise Refusal(404, "Not Found")
        return LOGIN if token == self.token else f"{APP_SLUG}[bot]"

    def require(self, permission: str | None, *, write: bool) -> None:
        if permission and self.permissions.get(permission) not in ("write", "write" if write else "read"):
            raise Refusal(403, "Resource not accessible by integration")

    def require_app(self, authorization: str) -> None:
        unchecked = {"verify_exp": False, "verify_iat": False}  # They are checked against the stand-in's clock.
        key = jwt.Key.load(_key().public_key(), "RS256")
        try:
            claims = jwt.decode(authorization.removeprefix("Bearer "), key, ["RS256"], unchecked)
        except jwt.PyJWTError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        now = self._site.time()
        if claims["iss"] != APP_ID or not claims["iat"] <= now < claims["exp"] <= now + 600:
            raise Refusal(401, "The JSON web token's claims are not valid now")

    def issue(self, repositories: list[str]) -> Json:
        token = f"ghs_{secrets.token_hex(18)}"
        self.issued[token] = [name.lower() for name in repositories], self._site.time() + 3600
        return {"token": token, "expires_at": self._site.stamp(3600), "permissions": self.permissions}
