from tests.adapters.executors.agent_rig import rig_fixture  # noqa: F401
from tests.adapters.executors.outside_rig import outside_fixture  # noqa: F401
