"""The commands as Python functions. Users reach them as `bdx.train`, `bdx.search` and so on.

They are spread over several modules, so that a command imports only the libraries that it needs.
"""
