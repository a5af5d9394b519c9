"""The book's figures, one module for each chapter, in the style of `style`."""
