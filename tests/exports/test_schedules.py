"""Schedules against Debian's build of Quartz, which Databricks uses, and against cron."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.exports import PROBES, cron_lines, fire_times, random_field
from support.tools import program, unavailable

from ubunye_ci.exports import schedule
from ubunye_ci.installer import cache

START, COUNT = 1798761600, 12
JAR = "usr/share/java/quartz2.jar"


def unpack_quartz(folder):
    """With package lists of its own, so that it needs no root and installs nothing."""
    (folder / "lists/partial").mkdir(parents=True)
    apt = [
        program("apt-get"),
        "-qq",
        "-o",
        f"Dir::State::Lists={folder}/lists",
        "-o",
        f"Dir::Cache={folder}/lists",
    ]
    for words in (["update"], ["download", "libquartz2-java"]):
        done = subprocess.run([*apt, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        unavailable(f"libquartz2-java cannot be had: {done.stderr}")
    subprocess.run(["dpkg", "-x", next(folder.glob("*.deb")), folder], check=True)
    shutil.rmtree(folder / "lists")


def quartz(lines):
    jar = Path("/", JAR) if Path("/", JAR).exists() else cache.built("quartz", unpack_quartz) / JAR
    command = [program("java"), "-cp", jar, PROBES / "FireTimes.java", str(START), str(COUNT)]
    done = subprocess.run(
        command, input="\n".join(lines), capture_output=True, text=True, check=True
    )
    return [
        None if row == "invalid" else list(map(int, row.split()))
        for row in done.stdout.splitlines()
    ]


@pytest.mark.slow
def test_quartz_fires_when_the_cron_line_would():
    converted = {}
    for line in [*cron_lines(3000), *schedule.PRESETS.values()]:
        parsed = schedule.parse(line)
        if "*" in (parsed.day, parsed.weekday):
            converted[line] = parsed.quartz()
        else:
            with pytest.raises(ValueError, match="both days of the month and days of the week"):
                parsed.quartz()
    assert len(converted) > 2000
    for (line, said), fired in zip(converted.items(), quartz(converted.values()), strict=True):
        assert fired == fire_times(line, START, COUNT), (line, said)


def quartz_line(dice):
    def field(*bounds):
        return random_field(dice, *bounds, wrap=dice.random() < 0.3)

    day = dice.choice([field(1, 31), field(1, 31), "L", "LW", "L-3", "15W"])
    weekday = dice.choice(
        [field(1, 7), field(1, 7), "MON-FRI", "FRI-MON", "L", "6L", "2#1", "SUN#3"]
    )
    day, weekday = dice.choice([(day, "?"), ("?", weekday)])
    month, year = dice.choice(["*", field(1, 12)]), dice.choice(["", "", "", "*", "2027-2029"])
    return " ".join(
        [
            dice.choice(["0", "0", field(0, 59)]),
            field(0, 59),
            field(0, 23),
            day,
            month,
            weekday,
            year,
        ]
    )


@pytest.mark.slow
def test_a_quartz_line_keeps_its_instants_as_quartz_and_as_cron():
    dice = random.Random(5)
    lines = [quartz_line(dice) for _ in range(2000)]
    fired = dict(zip(lines, quartz(lines), strict=True))
    parsed, as_cron = {}, 0
    for line in lines:
        try:
            parsed[line] = schedule.parse(line)
        except ValueError:
            assert not fired[line], line
    for (line, read), again in zip(
        parsed.items(), quartz(s.quartz() for s in parsed.values()), strict=True
    ):
        assert again is not None and again == fired[line], line
        if read.second == "0" and read.year == "*" and not re.search("W|L-", read.day):
            # cronsim writes the last Friday as 5L, and Airflow as L5.
            plain = re.sub(r"L(\d)", r"\1L", read.cron())
            assert fire_times(plain, START, COUNT) == fired[line], (line, plain)
            as_cron += 1
        else:
            with pytest.raises(ValueError, match="cron has no way"):
                read.cron()
    assert as_cron > 500


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("61 2 * * *", "minute '61' is not from 0 to 59"),
        ("0 2 * *", "five cron fields"),
        ("@dialy", "Did you mean '@daily'"),
        ("0 2 31 2 *", "none of its months has that day"),
        ("0 0 2 * * *", "needs ? in exactly one"),
        ("0 0 2 ? * 0", "'0' is not from 1 to 7"),
        ("*/0 2 * * *", "step '0'"),
        ("0 2 */2 * MON", "schedulers disagree"),
        ("0 2 * * MONDAY", "'MONDAY'"),
    ],
)
def test_a_bad_schedule_names_its_fault_file_and_line(repo, export, line, said):
    folder = repo.task("a/b/c", ORCHESTRATION={"type": "airflow", "schedule": line})
    result = export()
    finding = result.finding("invalid-schedule")
    assert result.code == 1 and said in finding["message"]
    assert finding["file"] == "pipelines/a/b/c/config.yaml"
    assert "schedule:" in (folder / "config.yaml").read_text().splitlines()[finding["line"] - 1]


@pytest.mark.parametrize(
    ("target", "line"), [("databricks", "0 2 1 * MON"), ("airflow", "30 0 2 * * ?")]
)
def test_a_schedule_that_the_target_cannot_say_is_refused(repo, export, target, line):
    repo.task("a/b/c", ORCHESTRATION={"type": target, "schedule": line})
    result = export()
    assert (result.code, result.rules) == (1, ["invalid-schedule"])


@pytest.mark.parametrize(("hour", "warned"), [(2, True), (3, False), (1, False)])
def test_an_hour_that_daylight_saving_skips_is_named(repo, export, hour, warned):
    section = {"type": "databricks", "schedule": f"30 {hour} * * *", "timezone": "Europe/Berlin"}
    repo.task("a/b/c", ORCHESTRATION=section)
    assert ("schedule-meets-clock-change" in export().rules) == warned
