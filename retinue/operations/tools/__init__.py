"""The tools that agents are offered, and calling them as the operator."""
