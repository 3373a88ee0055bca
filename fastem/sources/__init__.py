"""Anything that a user passes as X, turned into chunks of rows to fold or map over."""
