"""Diagrams: a graph becomes a picture, the picture gets a layout, and that is written out."""
