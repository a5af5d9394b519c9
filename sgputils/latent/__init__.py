"""Latent regression IRT: items, the fit, and true SGPs."""
