"""From the records on the labels topic to a training set that every replica agrees on."""
