"""`python -m relnb`."""

from relnb.cli import main

raise SystemExit(main())
