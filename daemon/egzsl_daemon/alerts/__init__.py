"""Turns events into alerts, and delivers them."""
