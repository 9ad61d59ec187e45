"""The messages on each topic, as other programs write and read them."""
