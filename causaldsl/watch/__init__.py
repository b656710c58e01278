"""The live page: a report on loopback that follows its files."""
