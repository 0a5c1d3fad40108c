import os
import sys

if __name__ == "__main__":
    # `python -m` puts the working folder first, where a user's random.py would shadow the standard one.
    if not sys.flags.safe_path and sys.path[0] != os.path.dirname(os.path.dirname(__file__)):
        del sys.path[0]

    from paracosm.cli import main

    main()
