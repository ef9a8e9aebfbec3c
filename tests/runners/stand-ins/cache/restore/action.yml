name: Stand-in for actions/cache/restore
description: Restores from act's cache server.
runs: {using: node20, main: index.js}
