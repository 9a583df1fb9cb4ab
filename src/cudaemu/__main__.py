"""`python -m cudaemu` is the `cudaemu` command."""

import sys

from cudaemu.cli import main

sys.exit(main())
