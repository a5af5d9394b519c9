"""How measurement error moves classrooms' SGPs and ratings (Marland and others, 2015)."""
