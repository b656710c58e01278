"""The frozen intermediate representation of a model file."""
