"""Any other CI, which gets a plain log and the result folder."""
