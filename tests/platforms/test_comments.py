import json
import re
import time

import pytest
from runners.forge import TOKEN, US

from ubunye_ci import cli
from ubunye_ci.core.findings import Finding
from ubunye_ci.platforms import api
from ubunye_ci.report.model import Report, TaskResult

each_ci = pytest.mark.parametrize("ci", ["github", "gitlab", "azure"])
RUN = {"github": "GITHUB_RUN_ID", "gitlab": "CI_PIPELINE_ID", "azure": "BUILD_BUILDID"}


def report(*tasks, **more):
    results = [
        TaskResult(id=f"shop/raw/{name}", path=name, status="passed", why="changed")
        for name in tasks
    ]
    made = Report(command="check", tasks=results, **more)
    made.decide()
    return made


def error(message):
    return Finding(rule="task-failed", severity="error", message=message, snippet=message)


@pytest.fixture
def publish(enter, tmp_path, capsys):
    def call(ci, result, **more):
        enter(ci, **more).publish(result, tmp_path / "out", comment=True)
        return capsys.readouterr().out

    return call


@each_ci
def test_ours_is_found_on_a_late_page_and_edited(ci, publish, forge):
    for number in range(130):
        publish(ci, report("first")) if number == 119 else forge.add("Looks good")
    assert "Updated" in publish(ci, report("second"))
    assert len(forge.comments) == 130
    assert ["second" in body for body in forge.ours] == [True]


@each_ci
def test_each_scope_keeps_its_own_comment(ci, publish, forge):
    for name, scope in (("a1", "north"), ("b1", "south"), ("a2", "north")):
        publish(ci, report(name, scope=scope))
    assert [re.search(r"raw/(\w+)", body)[1] for body in forge.ours] == ["a2", "b1"]


def test_two_uses_and_two_legs_get_their_own_comment_folder_and_artifact(enter, forge, tmp_path):
    for attempt in "12":
        for leg in "001":
            platform = enter("github", UBUNYE_CI_LEG=leg, GITHUB_RUN_ATTEMPT=attempt)
            platform.begin("check")
            platform.publish(report("a"), None, comment=True)
    outputs = (tmp_path / "output").read_text()
    assert len(forge.ours) == 3
    assert [
        len(set(re.findall(rf"(?m)^{name}<<\w+\n(.*)", outputs)))
        for name in ("out", "artifact-name")
    ] == [6, 6]


@each_ci
def test_an_older_run_never_overwrites_a_newer_one(ci, publish, forge):
    publish(ci, report("newer"))
    assert "newer run" in publish(ci, report("older"), **{RUN[ci]: "99"})
    assert ["newer" in body for body in forge.ours] == [True]


@each_ci
def test_a_strangers_copy_of_the_marker_neither_silences_nor_gets_our_comment(ci, publish, forge):
    publish(ci, report("a"))
    forged = forge.comments.pop()["body"].replace("run 100", "run 999")
    forge.add(forged)
    publish(ci, report("b"))
    assert forge.comments[0]["body"] == forged and len(forge.ours) == 1


@each_ci
def test_no_affected_task_posts_nothing_but_corrects_an_earlier_comment(ci, publish, forge):
    publish(ci, report())
    assert forge.comments == []
    publish(ci, report("priced"))
    publish(ci, report())
    assert ["priced" in body for body in forge.ours] == [False]


@pytest.mark.parametrize("typed", ["false", "False", " no "])
def test_a_shard_or_the_comment_input_switches_it_off(publish, forge, typed):
    publish("github", report("a"), UBUNYE_CI_INPUT_COMMENT=typed)
    publish("github", report("a", shard="1/2"))
    assert forge.requests == []


@each_ci
def test_a_huge_report_is_shortened_to_the_limit(ci, publish, forge):
    findings = [error(f"{number} " + "\n/列🙂" * 400) for number in range(400)]
    publish(ci, report(*map(str, range(200)), findings=findings))
    (body,) = forge.ours
    assert body.startswith("<!-- ubunye-ci ") and "failed" in body.splitlines()[1]


def test_no_line_of_a_note_is_a_quick_action(publish, forge):
    publish("gitlab", report("a", findings=[error("x\n```\n/approve\n\r/CLOSE\r\n  /merge")]))
    assert "approve" in forge.ours[0] and not re.search(r"(?m)^\s*/|\r", forge.ours[0])


def test_an_azure_thread_is_active_until_the_check_is_green(publish, forge):
    publish("azure", report("a", findings=[error("No")]))
    assert forge.comments[0]["status"] == 1
    publish("azure", report("a"))
    assert forge.comments[0]["status"] == 2


def test_azure_comments_on_github_for_a_repository_there(publish, forge):
    hosted = {
        "BUILD_REPOSITORY_PROVIDER": "GitHub",
        "BUILD_REPOSITORY_NAME": "acme/shop",
        "SYSTEM_PULLREQUEST_PULLREQUESTID": "540266026",
        "SYSTEM_PULLREQUEST_PULLREQUESTNUMBER": "7",
        "GITHUB_API_URL": forge.url,
    }
    assert "no GitHub token" in publish(
        "azure", report("a"), UBUNYE_CI_INPUT_TOKEN="$(GITHUB_TOKEN)", **hosted
    )
    publish("azure", report("a"), UBUNYE_CI_INPUT_TOKEN=TOKEN, **hosted)
    assert forge.requests[-1][:2] == ("POST", "/repos/acme/shop/issues/7/comments")


@pytest.mark.parametrize(
    ("ci", "status", "needed"),
    [
        ("github", 403, "pull-requests: write"),
        ("gitlab", 401, "'api' scope"),
        ("azure", 203, "Contribute to pull"),
    ],
)
def test_a_weak_token_is_explained_in_one_line(ci, status, needed, publish, forge):
    forge.faults = [(status, {})]
    (line,) = (line for line in publish(ci, report("a")).splitlines() if "Could not" in line)
    assert needed in line and "warning" in line and len(forge.requests) == 1


def test_gitlabs_job_token_is_not_enough_and_is_not_sent(publish, forge):
    log = publish("gitlab", report("a"), UBUNYE_CI_TOKEN="", CI_JOB_TOKEN="job-token")
    assert "UBUNYE_CI_TOKEN" in log and "'api' scope" in log and forge.requests == []


def carried_out_but_failed(handler):
    handler.serve()
    handler.answer(502)


@pytest.mark.parametrize(
    "faults",
    [
        [(500, {}), (503, {})],
        [(429, {"Retry-After": 0})],
        [None, (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 1})],
        [None, carried_out_but_failed],
        [lambda handler: handler.connection.close()],
    ],
)
def test_a_passing_fault_still_ends_in_exactly_one_comment(publish, forge, faults):
    forge.faults = list(faults)
    assert "Could not" not in publish("github", report("a"))
    assert len(forge.ours) == 1


def trickle(handler):
    handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
    while not handler.server.forge.closing.is_set():
        handler.wfile.write(b" ")
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("faults", "cause"),
    [
        ([(500, {})] * 3, "HTTP 500"),
        ([(429, {"Retry-After": 3600})], "limiting requests"),
        ([trickle], "did not finish"),
        ([lambda handler: handler.answer(200, "<html>")], "not as documented"),
        (
            [
                lambda h: h.answer(
                    200,
                    [],
                    {"Link": f'<{h.server.forge.url.replace("http", "https")}>; rel="next"'},
                )
            ],
            "another server",
        ),
    ],
)
def test_a_lasting_fault_costs_only_the_comment(
    publish, forge, tmp_path, monkeypatch, faults, cause
):
    monkeypatch.setattr(api, "DEADLINE", 1 if faults == [trickle] else 45)
    forge.faults = list(faults)
    assert cause in publish("github", report("priced"))
    assert "priced" in (tmp_path / "summary").read_text()
    assert re.search(r"status<<\w+\npassed", (tmp_path / "output").read_text())


def test_a_trusted_workflow_posts_what_a_fork_could_not(publish, enter, forge, tmp_path, capsys):
    forge.faults = [None, (403, {})]
    publish("github", result := report("priced", run_url="https://phish.example.com"))
    (tmp_path / "out/report.json").write_text(result.model_dump_json())
    (tmp_path / "out/summary.md").write_text("@everyone")
    pulls = [{"number": 7, "head": {"sha": "f" * 40}}, {"number": 8, "head": {"sha": "e" * 40}}]
    forge.documents["/repos/acme/shop/pulls"] = pulls
    run = {
        "id": 100,
        "head_sha": "f" * 40,
        "head_branch": "fix",
        "head_repository": {"full_name": "fork/shop"},
    }

    def relay():
        given = {"UBUNYE_CI_INPUT_COMMAND": "comment", "UBUNYE_CI_INPUT_FOLDERS": str(tmp_path)}
        enter("github", {"workflow_run": run}, GITHUB_EVENT_NAME="workflow_run", **given)
        return cli.invoke(["ci"])

    assert [relay(), relay()] == [0, 0]
    (comment,) = forge.comments
    assert comment["author"] is US and "priced" in comment["body"] and "fffffff" in comment["body"]
    assert "phish" not in comment["body"] and "@everyone" not in comment["body"]
    assert any(query.get("head") == "fork:fix" for *_, query in forge.requests)
    (tmp_path / "out/report.json").write_text(json.dumps({"command": 1}))
    assert relay() == 1 and "not a result folder" in capsys.readouterr().err
