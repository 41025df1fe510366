"""Reading report files as people really save them."""
