"""A second opinion on the engine. Nothing here imports crv, not even its parser."""
