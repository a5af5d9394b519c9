"""The public functions: they check what users pass in and return tables."""
