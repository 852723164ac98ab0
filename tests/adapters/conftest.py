from tests.adapters.agent_rig import rig_fixture  # noqa: F401
