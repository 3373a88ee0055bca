"""The asv suite. It runs against old commits, so it uses public names only."""
