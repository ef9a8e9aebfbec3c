rules:
  unpinned-uses:
    config:
      policies:
        # The starters follow this project's own major version.
        ubunye/action: ref-pin
        "*": hash-pin
