"""One experiment a file. The keywords of its `run` are the flags that it takes, with their defaults."""
