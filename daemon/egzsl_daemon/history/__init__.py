"""What each camera showed and when, indexed from the topics."""
