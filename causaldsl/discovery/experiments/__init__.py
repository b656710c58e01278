"""Discovery from rows that are pooled from several experiments."""
