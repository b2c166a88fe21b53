"""One reader for each format. Each gives a `Source`: named cells that are not yet typed."""
