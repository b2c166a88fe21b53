"""Score candidates over splits."""
