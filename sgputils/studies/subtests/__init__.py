"""Subtest indicators: how accurately a short subtest can place one student in a category."""
