"""Lets `python -m muster` stand in for `muster`."""

import sys

from muster.cli.main import main

sys.exit(main())
