"""The client of a server. It is imported only when a command names one."""
