"""Finds what differs from a camera's background, and follows it. Geometry only: no encoder."""
