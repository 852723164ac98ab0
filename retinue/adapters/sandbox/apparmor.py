"""The fix for Ubuntu from 24.04, where AppArmor restricts user namespaces."""

import logging
import re
import shlex
from pathlib import Path

from retinue.adapters.programs import APPARMOR_PROFILE, ensure_own_bubblewrap

logger = logging.getLogger(__name__)

SYMPTOM = re.compile("RTM_NEWADDR|[ug]id map|setgroups")
"""What bubblewrap then says."""


async def fix() -> str:
    """A command that exempts Retinue's own bubblewrap.

    A profile for the system's would exempt every program that calls it, and clash with Ubuntu's own from 25.04.
    """
    text = shlex.quote(profile((await ensure_own_bubblewrap(logger.info)).resolve()))
    command = f"printf '%s\\n' {text} | sudo tee {APPARMOR_PROFILE} && sudo apparmor_parser -r {APPARMOR_PROFILE}"
    return f"AppArmor stops the sandbox. To let this one program use user namespaces, run: {command}"


def profile(program: Path) -> str:
    # AppArmor reads the path as a pattern.
    path = re.sub(r'[][*?{}"\\^,@]', lambda special: f"\\{ord(special[0]):03o}", str(program))
    return f'abi <abi/4.0>, profile {APPARMOR_PROFILE.name} "{path}" flags=(unconfined) {{ userns, }}'
