"""Talking to Kafka. Nothing here knows what a message means."""
