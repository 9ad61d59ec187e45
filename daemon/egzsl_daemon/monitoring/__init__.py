"""What the daemon tells its operators: problems, metrics and status."""
