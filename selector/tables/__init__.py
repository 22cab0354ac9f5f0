"""Reading and writing tables, as people and spreadsheets save them."""
