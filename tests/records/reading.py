import json

from ubunye_ci.records import stores


def stored_in(where, tasks=None):
    """What a folder or bucket holds."""
    return list(stores.open_store(str(where), None).read(tasks))


def documents_in(where):
    return [json.loads(stored.content) for stored in stored_in(where)]
