import subprocess
import sys


def test_listing_tickets_loads_no_model_library():
    """It would triple the time of `retinue tickets`."""
    program = "import sys, retinue.cli.rendering; sys.exit('pydantic_ai' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
