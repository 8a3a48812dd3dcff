"""A server's quarantine."""

import json

from test_quarantine import MIXED, SWITCHED, noted

API = "/api/v1/quarantine"


def add(server, **entry):
    return server.post(API, {"entries": [{"reason": "It is broken", **entry}]})


def statuses(server):
    return {status["entry"]["id"]: status for status in server.get(API)["entries"]}


def command(project, server, *words, **options):
    return project.torchdog("quarantine", *words, "--server", server.grpc, **options)


def test_members_of_a_shared_run_skip_and_mute(project, server):
    project.write("test_a.py", MIXED)
    for name in "bc":
        project.write(f"test_{name}.py", "import kit\ndef test_it(): kit.meet()")
    add(server, tests=["test_hangs"], action="skip", probe_every=0)
    add(server, tests=["test_fails", "test_crashes"])
    words = ["--server", server.grpc, "--run", "key"]
    members = [project.start(*words, "--label", f"runner={name}") for name in ("one", "two")]
    for guest in project.meet(), project.meet():
        guest.release()
    results = [member.wait() for member in members]

    assert [result.status for result in results] == [0, 0]
    assert sum("test_a.py::test_hangs" in result.outcomes for result in results) == 1
    assert all(result.output.count("(quarantined)") >= 2 for result in results)
    run = server.get("/api/v1/runs/key")
    assert run["counts"] == {"passed": 4, "skipped": 1, "failed": 1, "crashed": 1}
    assert (run["status"], run["reason"]) == (0, "2 tests failed in quarantine")
    incident = server.get(f"/api/v1/incidents/{run['incidents'][0]['id']}")["incident"]
    assert incident["cover"]["reason"] == "It is broken"
    (skipped,) = server.get("/api/v1/runs/key/tests?outcome=skipped")["results"]
    assert skipped["message"].startswith("quarantined: It is broken")


def test_one_failure_outside_the_quarantine_fails_a_shared_run(project, server):
    project.write("test_a.py", SWITCHED + "\n    def test_new(): assert 0")
    add(server, tests=["test_sick"])
    assert project.run("--server", server.grpc, "--run", "key").status == 1
    assert server.get("/api/v1/runs/key")["status"] == 1


def test_a_files_entries_count_on_the_server_too(project, server):
    project.write("test_a.py", SWITCHED)
    project.write("q.yaml", "- {tests: test_sick, reason: r}")
    offline = project.run("--quarantine", "q.yaml")
    upload = project.torchdog("upload", "--server", server.grpc, "--run", "late", offline.folder)
    assert upload.status == 0
    assert server.get("/api/v1/runs/late")["status"] == 0


def test_stored_runs_lead_to_release(project, server):
    project.write("test_a.py", SWITCHED)

    def run(probe, **env):
        return project.run("--server", server.grpc, "--probe", probe, env=env)

    assert run("none", MENDED="1").status == 0
    add(server, id="sick", tests=["test_sick"], action="skip", release_after=2)
    add(server, id="typo", tests=["test_sikc"])
    assert [s["matches_nothing"] for s in statuses(server).values()] == [False, True]
    assert statuses(server)["sick"]["passes"] == 0

    assert run("all").tests["test_a.py::test_sick"]["quarantine"]["how"] == "probed"
    run("all", MENDED="1")
    run("none", MENDED="1")
    assert not statuses(server)["sick"]["ready_to_release"]
    server.stop()
    server.start()
    run("all", MENDED="1")
    assert command(project, server, "extend", "sick", "--expires", "3d").status == 0
    sick = statuses(server)["sick"]
    assert (sick["state"], sick["ready_to_release"]) == ("expiring", True)
    assert (sick["passes"], sick["failures"]) == (2, 1)
    assert "ready for release (sick)" in run("none").output

    check = command(project, server, "check", "--json")
    assert (check.status, json.loads(check.output)) == (1, server.get(f"{API}?stale=true"))
    assert command(project, server, "release", "--ready").status == 0
    assert list(statuses(server)) == ["typo"]
    assert run("none").status == 1


def test_the_key_decides_which_tests_are_probed(project, start_server):
    project.write(
        "test_a.py",
        "import kit, pytest\n@pytest.mark.parametrize('n', range(60))\ndef test_it(n): kit.note(n)",
    )
    probed = []
    for key in "one", "one", "three":
        server = start_server()
        add(server, tests=["test_it"], action="skip", probe_every=7)
        assert project.run("--server", server.grpc, "--run", key).status == 0
        probed.append(noted(project))
    assert 0 < len(probed[0]) < 30
    assert probed[0] == probed[1] != probed[2]


def test_a_server_that_is_down_stops_nothing(project, server):
    project.write("test_a.py", SWITCHED)
    add(server, tests=["test_sick"])
    words = ["--server", server.grpc, "--server-timeout", "20s"]
    assert project.run(*words).status == 0
    server.stop()

    remembered = project.run(*words)
    assert (remembered.status, "as it was last seen" in remembered.output) == (0, True)
    fresh = project.run(*words, env={"XDG_CACHE_HOME": str(project.path / ".other")})
    assert fresh.json["counts"] == {"passed": 1, "failed": 1}
    assert "without the server's quarantine" in fresh.output


def test_lists_come_and_go_over_http(server):
    disabled = {"test_x (__main__.TestA)": ["7", "https://example.com/issues/7", ["rocm"]]}
    body = {"name": "disabled.json", "text": json.dumps(disabled), "expires_at": 4102444800}
    (entry,) = server.post(f"{API}/import", body)["entries"]
    assert (entry["where"], entry["expires_at"]) == ({"rocm": "*"}, 4102444800)
    assert server.post(f"{API}/import", body)["entries"] == []
    assert server.post(API, {"entries": [entry]})["entries"] == [entry]
    assert json.loads(server.get(f"{API}/export?format=pytorch_condensed")["text"]) == disabled
    assert "has 'test_x' in its id" in server.get(f"{API}/export?format=therock")["warnings"][0]

    good = {"tests": ["test_y"], "reason": "r"}
    for path, body, status, words in [
        ("", {"entries": [good, {"tests": ["test_z"]}]}, 400, "needs a reason"),
        ("", {"entries": [good, good]}, 400, "two entries"),
        ("", {"entries": [good | {"where": {"torch": "new"}}]}, 400, "torch is 'new'"),
        ("/import", {"name": "generic.py", "text": "skip_tests = load()"}, 400, "never run"),
        ("/nope/release", {}, 404, "no entry 'nope'"),
    ]:
        reply = server.request("POST", API + path, body)
        assert (reply.status, words in reply.json["error"]) == (status, True), reply.body
    assert server.post(f"{API}/{entry['id']}/release", {})["entries"] == [entry]
    assert statuses(server) == {}


def test_only_an_admin_changes_it(project, server):
    project.write("test_a.py", SWITCHED)
    runner, admin = ({"TORCHDOG_TOKEN": server.token(role)} for role in ("run", "admin"))
    words = ["add", "test_sick", "--reason", "r"]
    assert command(project, server, *words, env=runner).status == 2
    assert command(project, server, *words, env=admin).status == 0
    assert project.run("--server", server.grpc, env=runner).status == 0


def test_the_verdict_on_a_muted_failure_is_quarantined(project, server):
    project.write("test_a.py", MIXED)
    add(server, tests=["test_fails", "test_crashes"])
    project.run("--server", server.grpc, "--run", "key", "--", "-k", "not hangs")
    listed = project.torchdog("verdicts", "key", "--json", "--server", server.grpc)
    assert json.loads(listed.output)["counts"] == {"quarantined": 2}
