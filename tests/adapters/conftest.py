from tests.adapters.agent_rig import rig_fixture  # noqa: F401
from tests.adapters.outside_rig import outside_fixture  # noqa: F401
