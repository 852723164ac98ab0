"""Transcribing a recording, through OpenAI's transcription API or any server that offers it."""

import wave
from contextlib import suppress
from io import BytesIO
from pathlib import PurePosixPath
from typing import Any

from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from retinue.adapters.config import Home
from retinue.adapters.config.settings import Voice
from retinue.adapters.models.costs import usage_of
from retinue.adapters.models.meter import Meter
from retinue.adapters.models.replies import encodable
from retinue.domain.errors import Blocked

MAX_BYTES = 25 * 2**20
"""OpenAI's limit."""
TRIAL_SECONDS = 60
# Servers go by a file's suffix, and refuse these names for formats that they take.
_SUFFIXES = {".opus": ".ogg", ".oga": ".ogg", "": ".ogg"}


async def transcribe(home: Home, meter: Meter, name: str, data: bytes) -> str:
    """The words of a recording. Raises `Blocked` with the cause if there are none."""
    voice = _configured(home)
    if len(data) > MAX_BYTES:
        raise Blocked(f"The recording is over {MAX_BYTES >> 20} MB.")
    await meter.check()
    reply = await _request(home, voice, name, data)
    await meter.charge(voice.model, usage_of(ModelResponse([], usage=_usage(reply), model_name=voice.model)))
    if not (isinstance(words := getattr(reply, "text", None), str) and words.strip()):
        raise Blocked(f"{voice.model} heard no words.")
    return str(encodable(words)).replace("\0", "").strip()


async def try_voice(home: Home) -> str:
    """Doctor's check: the model transcribes a second of silence. Hearing no words in it is a good answer."""
    voice, silence = _configured(home), BytesIO()
    with wave.open(silence, "wb") as recording:
        recording.setparams((1, 2, 16_000, 0, "NONE", ""))
        recording.writeframes(bytes(32_000))
    reply = await _request(home, voice, "silence.wav", silence.getvalue(), timeout=TRIAL_SECONDS, max_retries=0)
    if not isinstance(getattr(reply, "text", None), str):
        raise Blocked(f"{voice.model} gave no answer ({type(reply).__name__}); check models.voice.")
    return f"{voice.model} answered"


def _configured(home: Home) -> Voice:
    if (voice := home.settings().models.voice) is None:
        raise Blocked("retinue.yml has no models.voice.")
    return voice


async def _request(home: Home, voice: Voice, name: str, data: bytes, **options: Any) -> Any:
    import openai  # Slow to import, and needed only by those who use it.

    # OpenAI's key is not for another server.
    variable = voice.key_env or (None if voice.base_url else "OPENAI_API_KEY")
    key = home.secret(variable) if variable else "none"
    url = voice.base_url or home.environment().get("OPENAI_BASE_URL")
    suffix = PurePosixPath(name).suffix.lower()
    try:
        async with openai.AsyncOpenAI(api_key=key, base_url=url, **options) as client:
            file = (f"voice{_SUFFIXES.get(suffix, suffix)}", data)
            return await client.audio.transcriptions.create(model=voice.model, file=file)
    except openai.APIStatusError as error:
        # Not the server's words, which may repeat the key.
        raise Blocked(f"{voice.model} answered {error.status_code}; check models.voice and its key.") from None
    except (openai.OpenAIError, ValueError) as error:
        raise Blocked(f"{voice.model} gave no answer ({type(error).__name__}); check models.voice.") from None


def _usage(reply: Any) -> RequestUsage:
    """The tokens that the server states. Some count seconds instead, or nothing."""
    with suppress(AttributeError, TypeError, ValueError):
        return RequestUsage(input_tokens=int(reply.usage.input_tokens), output_tokens=int(reply.usage.output_tokens))
    return RequestUsage()
