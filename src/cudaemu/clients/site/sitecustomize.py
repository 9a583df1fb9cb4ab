"""Runs as each Python starts under `cudaemu exec`, which puts this folder on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys

# The command may start a Python that does not have cudaemu. It still finds the driver, and only lacks the adapters.
if importlib.util.find_spec("cudaemu"):
    from cudaemu.clients import hooks

    hooks.watch_imports()

# This file hides the installation's own, if there is one.
_rest = [folder for folder in sys.path if os.path.abspath(folder) != os.path.dirname(__file__)]
_hidden = importlib.machinery.PathFinder.find_spec(__name__, _rest)
if _hidden and _hidden.loader:
    sys.modules[__name__] = importlib.util.module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules[__name__])
