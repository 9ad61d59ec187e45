"""From image files, videos and cameras to the pixels that the encoder sees."""
