"""`python -m sessift`, for when the command is not on the PATH."""

import subprocess
import sys

from sessift import find_binary

sys.exit(subprocess.call([find_binary(), *sys.argv[1:]]))
