"""What a teacher's mean SGP owes to who is in the class."""
