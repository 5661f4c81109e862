"""Loads, for scripts that name it, and looks nothing up."""

def _getattr(name):
    fail("there is no pwd.%s: run the id command with subprocess" % name)
