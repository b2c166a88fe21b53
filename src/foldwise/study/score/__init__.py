"""Score predictions that any model made."""
