"""`crv-run` from a fresh clone: python3 scripts/run.py BENCHMARK TRACE"""

import sys

import environment

if __name__ == "__main__":
    sys.exit(environment.run("crv-run", sys.argv[1:]))
