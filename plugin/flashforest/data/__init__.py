"""Tables of rows, as people save them."""
