"""What the console's page asks of the daemon. Unlike /api/status, it may change in any release."""
