"""The machines that can run a pass over the rows."""
