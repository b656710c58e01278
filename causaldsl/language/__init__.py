"""From .scm text to the IR, and back."""
