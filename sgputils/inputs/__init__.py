"""Users' files, turned into validated tables."""
