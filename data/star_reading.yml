# The least that a study needs: one subject's scores, and their reliability.
format_version: 1
scores: star.csv.gz
subject: reading
reliability: 0.92  # assumed
