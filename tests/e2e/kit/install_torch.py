"""Usage: install_torch.py [VERSION]

A set-up step. It makes TORCHDOG_PYTHON an interpreter whose torch is only a version file.
"""

import os
import shlex
import sys
from pathlib import Path


def install(python, version):
    package = python.parent / "torch"
    package.mkdir(parents=True, exist_ok=True)
    (package / "__init__.py").write_text("from .version import __version__\n")
    (package / "version.py").write_text(f"__version__ = '{version}.0+rocm7.1'\nhip = '7.1'\n")
    python.write_text(
        "#!/bin/sh\n"
        f'export PYTHONPATH="$PYTHONPATH":{shlex.quote(str(python.parent))}\n'
        # Two versions of one length, written within a second, would look the same to the cache.
        f'exec {shlex.quote(sys.executable)} -B "$@"\n'
    )
    python.chmod(0o755)


if __name__ == "__main__":
    wanted = sys.argv[1] if sys.argv[1:] else os.environ["TORCHDOG_WANT_TORCH"]
    install(Path(os.environ["TORCHDOG_PYTHON"]), wanted)
