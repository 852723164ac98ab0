"""The imports from lark-oapi. They take seconds, so this module is imported only when it is needed."""
# mypy: disable-error-code="import-untyped"

from lark_oapi.api.application import v6 as application
from lark_oapi.api.im import v1 as im
from lark_oapi.core.enum import AccessTokenType, HttpMethod
from lark_oapi.core.http import Transport
from lark_oapi.core.http.transport import MultipartEncoder
from lark_oapi.core.model import BaseRequest, Config, RequestOption
from lark_oapi.core.utils.decryptor import AESCipher
from lark_oapi.scene.registration import aregister_app
from lark_oapi.scene.registration.errors import AppExpiredError, RegisterAppError
from lark_oapi.ws.client import _new_ping_frame as ping_frame
from lark_oapi.ws.const import GEN_ENDPOINT_URI
from lark_oapi.ws.enum import FrameType
from lark_oapi.ws.pb.google.protobuf.message import DecodeError
from lark_oapi.ws.pb.pbbp2_pb2 import Frame

__all__ = [
    "GEN_ENDPOINT_URI",
    "AESCipher",
    "AccessTokenType",
    "AppExpiredError",
    "BaseRequest",
    "Config",
    "DecodeError",
    "Frame",
    "FrameType",
    "HttpMethod",
    "MultipartEncoder",
    "RegisterAppError",
    "RequestOption",
    "Transport",
    "application",
    "aregister_app",
    "im",
    "ping_frame",
]
