"""`python -m causaldsl`."""

from causaldsl.cli.main import main

if __name__ == "__main__":  # A background process loads this file too.
    main()
