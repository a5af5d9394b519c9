"""Observed SGPs as states report them: quantile regression on splines of prior scores."""
