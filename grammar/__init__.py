"""The lark grammars, installed as package data."""

from pathlib import Path

FOLDER = Path(__file__).parent
