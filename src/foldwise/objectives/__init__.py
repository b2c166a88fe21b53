"""What a fit minimises: a loss on a response, plus a penalty."""
