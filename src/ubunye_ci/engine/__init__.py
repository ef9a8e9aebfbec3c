"""The only code that imports `ubunye`."""
