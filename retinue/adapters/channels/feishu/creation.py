"""Creates the app from a QR code, with its scopes and events."""

import io
from collections.abc import Callable, Mapping
from typing import Any

import httpx
import segno

from retinue.adapters.channels.base import Created, Rejected
from retinue.adapters.channels.feishu import sdk
from retinue.adapters.channels.feishu.permissions import CALLBACK, EVENT, SCOPES
from retinue.adapters.channels.wire import unanswered

_FEISHU, _LARK = "https://open.feishu.cn", "https://open.larksuite.com"
_ADDONS = {
    "preset": False,  # The usual template asks for far more than Retinue uses.
    "scopes": {"tenant": SCOPES},
    "events": {"items": {"tenant": [EVENT]}},
    "callbacks": {"items": [CALLBACK]},
}


async def create(options: Mapping[str, Any], tell: Callable[[str], None]) -> Created:
    origin = str(options.get("baseUrl", _FEISHU)).rstrip("/")
    lark = _LARK if origin == _FEISHU else origin

    def show(code: Mapping[str, Any]) -> None:
        segno.make(code["url"], error="L").terminal(picture := io.StringIO(), compact=True, border=2)
        tell(f"{picture.getvalue()}\nScan this with Feishu or Lark, or open the link:\n{code['url']}\n")

    try:
        app = await sdk.aregister_app(
            show,
            source="retinue",
            domain=_accounts(origin),
            lark_domain=_accounts(lark),
            app_preset={"name": "Retinue"},
            addons=_ADDONS,
            create_only=True,
        )
    except sdk.AppExpiredError:
        raise Rejected("The QR code has expired. Run this again for a new one.") from None
    except sdk.RegisterAppError as error:
        raise Rejected(f"Feishu did not create the app ({error.code}). Run this again, or add --manual.") from None
    except (httpx.HTTPError, ValueError, KeyError) as error:
        raise unanswered("Feishu", error, writes=False) from None
    person = app.get("user_info", {})
    return Created(
        options={"appId": app["client_id"], **({"baseUrl": lark} if person.get("tenant_brand") == "lark" else {})},
        secret=app["client_secret"],
        secret_option="appSecretEnv",
        default_variable="FEISHU_APP_SECRET",
        owner=person.get("open_id"),
    )


def _accounts(origin: str) -> str:
    return origin.replace("://open.", "://accounts.")
