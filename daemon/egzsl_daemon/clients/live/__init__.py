"""Keeps network cameras and webcams connected, and sends their frames."""
