"""Why a verdict is what it is: witnesses, the unique slices of a run, and how two runs differ."""
