name: Stand-in for actions/cache/save
description: Saves to act's cache server.
runs: {using: node20, main: index.js}
