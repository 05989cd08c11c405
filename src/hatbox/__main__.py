"""Makes ``python -m hatbox`` the command line."""

from hatbox.cli import main

if __name__ == "__main__":
    main()
