"""Linear paths for rows in memory that are too wide, or too sparse, for a terms x terms matrix."""
