"""Split an error into variance and the rest, by refitting on resamples."""
