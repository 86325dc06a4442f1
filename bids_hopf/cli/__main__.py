import sys

from bids_hopf.cli.app import main

sys.exit(main())
