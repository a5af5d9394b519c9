"""The analyses behind the chapters. They print nothing, draw nothing and open no user's file."""
