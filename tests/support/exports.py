"""What the tests of exports share."""

import json
import os
import random
import subprocess
from datetime import datetime, timezone
from itertools import islice

from cronsim import CronSim
from support.tools import ROOT, oracle

from ubunye_ci.exports import schedule

HOSTILE = 'it\'s "x" $(touch pwned) `touch pwned` ${HOME} $$ {{ 7*7 }} {% if %} {# c #} \\ %41 é ☃\n\r\tend.sh'
PROBES = ROOT / "tests/exports/probes"


def probe(name, *arguments, env=None, cwd=None):
    """Run tests/exports/probes/NAME_probe.py in that oracle. Its last line is JSON."""
    clean = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(
        [oracle(name) / "python", PROBES / f"{name}_probe.py", *arguments],
        env={**clean, **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def records(folder):
    """The run records in a store, oldest first."""
    found = [json.loads(path.read_text()) for path in folder.glob("*/*/*/*.json")]
    return sorted(found, key=lambda record: record["started_at"])


def files_in(folder):
    return {
        p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()
    }


def fire_times(line, start, count):
    """As Debian's cron would fire the line, in seconds since 1970."""
    moment = datetime.fromtimestamp(start, timezone.utc)
    return [int(time.timestamp()) for time in islice(CronSim(line, moment), count)]


def random_field(dice, low, high, words=(), wrap=False):
    def term():
        first, last = (dice.randint(low, high) for _ in "ab")
        if not wrap:
            first, last = sorted([first, last])
        step = dice.randint(1, max(2, high // 2))
        forms = [
            f"{first}",
            f"{first}-{last}",
            f"{first}-{last}/{step}",
            f"*/{step}",
            f"{first}/{step}",
        ]
        return dice.choice([*forms, *dice.sample(words, min(1, len(words)))])

    return dice.choice(["*", term(), term(), f"{term()},{term()}"])


def cron_lines(count):
    """Seeded lines that the export accepts."""
    dice, lines = random.Random(3), []
    while len(lines) < count:
        day = dice.choice(["*", "*", "L", random_field(dice, 1, 31), random_field(dice, 1, 31)])
        plain = random_field(dice, 0, 7, ["MON-FRI", "sun", "SAT"])
        nth = dice.choice([f"{dice.randint(0, 7)}#{dice.randint(1, 5)}", f"{dice.randint(0, 7)}L"])
        month = dice.choice(["*", random_field(dice, 1, 12, ["JAN-MAR", "dec"])])
        times = [random_field(dice, 0, 59), random_field(dice, 0, 23)]
        line = " ".join([*times, day, month, dice.choice(["*", plain, plain, nth])])
        try:
            schedule.parse(line)
        except ValueError:
            continue
        lines.append(line)
    return lines
