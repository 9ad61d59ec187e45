"""From the records on the labels topic to a curriculum that every replica agrees on."""
