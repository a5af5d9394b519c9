"""Copulas: the dependence among scores, apart from each score's own distribution."""
