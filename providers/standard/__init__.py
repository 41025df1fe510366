"""Any other processor, through a neutral event shape and neutral CSV files."""
