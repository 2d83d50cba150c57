"""R's forests, from `.rds` files and the CSV export."""
