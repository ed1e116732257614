"""``python -m devrl_sb3.cli`` is ``devrl``."""

from devrl_sb3.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
