"""Learning from unlabelled frames, as a layer over the taught model."""
