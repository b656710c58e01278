"""`python -m causaldsl`."""

from causaldsl.cli.main import main

main()
