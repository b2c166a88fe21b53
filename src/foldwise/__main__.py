"""`python -m foldwise` is the `foldwise` command."""

import sys

from foldwise.cli import main

sys.exit(main())
