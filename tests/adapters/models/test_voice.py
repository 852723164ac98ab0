"""Doctor's check of the voice model."""

import pytest

from retinue.adapters.config import Home
from retinue.adapters.models.voice import try_voice
from retinue.domain.errors import Blocked
from tests.standins.transcription import Transcription


async def test_silence_is_enough_to_pass_and_a_wrong_address_or_missing_key_is_named(tmp_path):
    def home(voice):
        (tmp_path / "retinue.yml").write_text(f"models: {{voice: {{model: whisper-1, {voice}}}}}")
        return Home(tmp_path)

    with Transcription() as server:
        assert await try_voice(home(f"baseUrl: '{server.url}'")) == "whisper-1 answered"
        with pytest.raises(Blocked, match=r"answered 400; check models\.voice"):
            await try_voice(home(f"baseUrl: '{server.url}/wrong'"))
        with pytest.raises(Blocked, match="UNSET_VOICE_KEY"):
            await try_voice(home(f"baseUrl: '{server.url}', keyEnv: UNSET_VOICE_KEY"))
