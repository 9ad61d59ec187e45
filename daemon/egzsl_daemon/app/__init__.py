"""The running daemon: its threads, and how they start and stop."""
