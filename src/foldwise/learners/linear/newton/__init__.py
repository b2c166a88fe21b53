"""Any smooth loss on dense rows, in memory or streamed, by proximal Newton steps."""
