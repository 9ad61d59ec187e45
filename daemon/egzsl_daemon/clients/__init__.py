"""The other side of the daemon: what the commands use to send, teach and ask."""
