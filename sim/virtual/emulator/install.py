"""Finds Node.js, and installs rp2040js in the user's cache on first use."""

import logging
import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import platformdirs

from firmware_bridge.errors import InputError

_log = logging.getLogger(__name__)
VERSION = "1.4.3"
_ENTRY = "node_modules/rp2040js/dist/esm/index.js"
_TIMEOUT_S = 300


def program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise InputError(f"the emulator needs `{name}`; install Node.js 18 or later and npm: sudo apt install nodejs npm")


def rp2040js() -> Path:
    """The library's entry file."""
    folder = platformdirs.user_cache_path("spincount") / f"rp2040js-{VERSION}"
    if not (folder / _ENTRY).is_file():
        try:
            _install(folder)
        except (OSError, subprocess.SubprocessError) as error:
            detail = error.stderr.strip()[-500:] if isinstance(error, subprocess.CalledProcessError) else error
            raise InputError(
                f"{folder}: rp2040js cannot be installed. Check that npm reaches its registry, and that this folder "
                f"can be written, or move it with XDG_CACHE_HOME.\n{detail}"
            ) from None
    if not (folder / _ENTRY).is_file():
        raise InputError(f"{folder}: holds a damaged rp2040js; delete that folder, and it is installed again")
    return folder / _ENTRY


def _install(folder: Path) -> None:
    """The folder appears whole or not at all, so that several first uses can race."""
    command = [program("npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock"]
    _log.info("note: installing rp2040js %s in %s", VERSION, folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch) / folder.name
        staged.mkdir()
        command += ["--prefix", str(staged), f"rp2040js@{VERSION}"]
        subprocess.run(command, check=True, capture_output=True, text=True, timeout=_TIMEOUT_S)
        with suppress(OSError):  # another process was first
            staged.rename(folder)
