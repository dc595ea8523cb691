"""A pytest plugin: of the programs that tests start, only Python and sqlite3 get the runtime."""

import os
import shutil
import sys

del os.environ["LD_PRELOAD"]
sys.executable = shutil.which("sanitized-python") or sys.executable
