"""Builds the component, exporting an interface for each method that the plugin defines."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from plugin import Plugin

WORLDS = {"route": "router", "name": "namer", "encode": "encoder", "open": "file-writer"}

worlds = [f"--world={world}" for method, world in WORLDS.items() if hasattr(Plugin, method)]
if not worlds:
    sys.exit("plugin.py: the class Plugin needs a method route, name, encode or open")
if hasattr(Plugin, "encode") and hasattr(Plugin, "open"):
    sys.exit("plugin.py: the class Plugin can have encode or open, but not both")

tool = Path(sysconfig.get_path("scripts"), "componentize-py")
paths = ["--python-path=.", f"--python-path={sysconfig.get_path('purelib')}"]
command = [str(tool), "--wit-path=wit", *worlds, "componentize", *paths, "outform.exports", "--output", sys.argv[1]]
sys.exit(subprocess.call(command))
