"""Other tools' files, to and from the IR."""
