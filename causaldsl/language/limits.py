"""What a model file may hold. Past these it is refused before the work is done."""

MAX_BYTES = 10 * 2**20
MAX_BRACKETS = 200
MAX_VARIABLES = 20_000
MAX_EDGES = 1_000_000
MAX_DATA_ENTRIES = 1_000_000
MAX_QUERY_DEPTH = 250
MAX_QUERY_PARTS = 100_000
MAX_DEFINED_PARTS = 1_000_000
