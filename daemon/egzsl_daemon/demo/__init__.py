"""The demo: a rendered camera, and a scenario that is run on the real daemon."""
