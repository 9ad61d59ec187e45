"""The demo: a rendered camera, and a short story told with the real daemon."""
