"""The HTTP side: health checks, metrics, status and the console."""
