"""Results as text and documents: one module per output format."""
