"""Runs the handlers of an app as ordinary processes. process/ is their platform."""
