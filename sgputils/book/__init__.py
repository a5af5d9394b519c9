"""Running and rendering the book, and what a chapter writes its page with."""
