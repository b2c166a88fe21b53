"""Find the table among the lines of a file: its separator, its header and its end."""
