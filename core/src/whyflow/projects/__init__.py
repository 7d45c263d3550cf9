"""A project's files as plain data: gathering them from a checkout, and unpacking them. It needs no store."""
