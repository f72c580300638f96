"""Where a table's data begins, and what each of its columns is for."""
