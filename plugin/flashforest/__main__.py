"""`python -m flashforest`."""

import sys

from flashforest.cli import main

sys.exit(main())
