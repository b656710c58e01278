"""The lark grammars, installed as package data."""
