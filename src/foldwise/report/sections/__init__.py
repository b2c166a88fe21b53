"""The evidence of a page. Each module holds one subject: its words, its charts and its tables."""
