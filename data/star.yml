# Tennessee STAR as a study: real scores, two subjects, covariates and teachers.
# Run it with: sgputils book data/star.yml
format_version: 1
scores: star.csv.gz
links: star_links.csv.gz
covariates: [GENDER, ETHNICITY, FREE_LUNCH_STATUS]
reliability: 0.92  # assumed: STAR has no standard errors
year: 1988_1989  # STAR follows one cohort, which is in grade 3 this year
cuts: [35, 50, 65]
minimum: 10
