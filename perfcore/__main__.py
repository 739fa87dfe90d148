import sys

from perfcore.cli.main import main

sys.exit(main())
