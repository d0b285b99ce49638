"""The ``wordcues`` command: run a notebook once or over a grid, and export its page."""
