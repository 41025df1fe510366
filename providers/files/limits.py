"""Bounds on what a file may ask of us. Each is far above real use."""

MAX_FILE_BYTES = 32 * 2**30  # unpacked
MAX_LINE_CHARS = 8 * 2**20  # also the most that is read at a time
MAX_COLUMNS = 2_000
MAX_ROWS_BEFORE_HEADER = 50
MAX_WORDS = 100  # that a suggested mapping lists for one column
ENCODING_SEARCH_BYTES = 256 * 2**20  # a file that is ASCII for this long is taken as UTF-8

# Reports pack about 10 to 1. A small file may pack as well as it likes.
MAX_GZIP_RATIO = 200
GZIP_ALLOWANCE_BYTES = 64 * 2**20

# A sheet is held in memory whole, empty cells included.
MAX_WORKBOOK_BYTES = 256 * 2**20  # unpacked
MAX_SHEET_CELLS = 10_000_000
WORKBOOK_ALLOWANCE_BYTES = 384 * 2**20  # of memory, and then so much for each unpacked byte:
MAX_WORKBOOK_RATIO = 8

# Several of these together still fit a Postgres index entry.
MAX_ID_BYTES = 255
MAX_TEXT_CHARS = 255

MAX_GROUPS = 200_000  # payouts, batches, accounts or row types in one file
MAX_PROBLEMS = 50
