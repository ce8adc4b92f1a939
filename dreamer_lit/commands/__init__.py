"""What works on finished runs, or on many runs."""
