"""A broken GPU is not blamed on tests."""

import sys

import fake_gpus
import pytest
from harness import KIT

SUITE = """
    import gpus, kit, pytest
    def test_before(): pass
    def test_culprit():
        kit.note(gpus.mine())
        if {breaks}:
            gpus.break_mine({illness!r})
        gpus.runtime.hipDeviceSynchronize()
    @pytest.mark.parametrize("n", range(3))
    def test_after(n):
        kit.note(gpus.mine())
    """
QUICK = ["--jobs", "1", "--stall-timeout", "2s"]


def write_suite(project, illness, breaks="kit.first_time('x')"):
    project.write("test_a.py", SUITE.format(illness=illness, breaks=breaks))


def gpus_used(project):
    return [note.text for note in project.notes()]


@pytest.mark.parametrize(
    ("illness", "reason"),
    [
        ("hang", "it did not answer in 10s"),
        ("fault", "waiting for it gave hipErrorLaunchFailure"),
        ("wrong", "1 of 16777216 bytes came back wrong"),
        ("abort", "the runtime crashed: HW Exception by GPU node-1"),
    ],
)
def test_a_gpu_that_is_broken_at_the_start_gets_no_work(project, illness, reason):
    fake_gpus.amd(project, "gfx942 gfx942")
    project.write("gpu0", illness)
    write_suite(project, illness, breaks=False)
    result = project.run("--stall-timeout", "10s")
    assert (result.status, set(result.outcomes.values())) == (3, {"passed"})
    assert set(gpus_used(project)) == {"[1]"}
    incident = result.incident
    assert (incident["kind"], incident["phase"], incident["devices"]) == ("infra", "startup", [0])
    assert incident["reason"].startswith("GPU 0 (gfx942, 0000:10:00.0) failed its health check")
    assert reason in incident["reason"]
    assert project.survivors() == []


def test_a_full_gpu_is_not_a_broken_one(project):
    fake_gpus.amd(project, "gfx942")
    project.write("gpu0", "full")
    write_suite(project, "", breaks=False)
    result = project.run()
    assert result.status == 0
    assert "could not be checked: allocating gave hipErrorOutOfMemory" in result.output


def test_an_nvidia_gpu_is_probed_too(project):
    fake_gpus.nvidia(project, "90")
    project.write("gpu0", "wrong")
    result = project.run()
    assert result.status == 3
    assert "GPU 0 (sm_90, 0000:10:00.0) failed its health check: 1 of" in result.incident["reason"]
    assert "no working GPU is left" in result.output


def test_when_a_gpu_breaks_its_tests_move_to_another(project):
    fake_gpus.amd(project, "gfx942 gfx942")
    write_suite(project, "abort")
    result = project.run(*QUICK)
    assert (result.status, set(result.outcomes.values())) == (3, {"passed"})
    assert gpus_used(project) == ["[0]", "[1]", "[1]", "[1]", "[1]"]
    incident = result.incident
    assert (incident["kind"], incident["test"]) == ("infra", "test_a.py::test_culprit")
    assert incident["signature"].startswith("v1 infra broken GPU: ")
    assert "hipDeviceSynchronize" in (result.folder / incident["text"]).read_text()
    first, second = result.tests["test_a.py::test_culprit"]["attempts"]
    assert (first["on_broken_gpu"], second["outcome"]) == (True, "passed")

    before = result.json
    assert project.torchdog("report", result.folder).status == 3
    assert result.json == before


def test_a_hung_gpu_is_followed_from_detection_to_its_kernel_and_a_second_gpu(project):
    library = fake_gpus.amd(project, "gfx942 gfx942")
    debugger = f'#!/bin/sh\nexec {sys.executable} {KIT / "fake_debugger.py"} "$@"\n'
    project.write(library.parents[1] / "bin/rocgdb", debugger).chmod(0o755)
    write_suite(project, "hang")
    result = project.run(*QUICK)
    assert (result.status, result.json["counts"]) == (3, {"passed": 5})
    assert gpus_used(project)[2:] == ["[1]"] * 4
    assert result.incident["signature"] == "v1 infra broken GPU: kernel at::native::scan_kernel"
    text = (result.folder / result.incident["text"]).read_text()
    assert text.startswith(
        "INFRA in test_a.py::test_culprit (call): kernel at::native::scan_kernel"
    )
    assert "GPU 0 (gfx942, 0000:10:00.0) failed its health check: it did not answer" in text
    assert "4500 waves" in text


def test_a_hang_on_a_healthy_gpu_is_the_tests(project):
    fake_gpus.amd(project, "gfx942")
    project.write(
        "test_a.py",
        "import kit\ndef test_a():\n    if kit.first_time('x'): kit.native.kit_lock_twice()",
    )
    result = project.run(*QUICK, "--retries", "1")
    assert (result.status, result.outcomes) == (1, {"test_a.py::test_a": "flaky"})
    assert (result.incident["kind"], result.incident["devices"]) == ("hang", [0])


def test_a_test_that_breaks_two_gpus_does_not_get_a_third(project):
    fake_gpus.amd(project, "gfx942 gfx942 gfx942")
    write_suite(project, "abort", breaks=True)
    result = project.run(*QUICK, "--retries", "5")
    assert result.json["counts"] == {"passed": 4, "crashed": 1}
    assert "INFRA on GPU 1\n" in result.output
    assert [incident["kind"] for incident in result.incidents] == ["infra", "crash", "infra"]
    assert result.incidents[1]["family"] == "gpu_hardware"


def test_with_no_gpu_left_the_rest_is_not_run(project):
    fake_gpus.amd(project, "gfx1151")
    write_suite(project, "abort")
    result = project.run(*QUICK)
    assert (result.status, result.json["counts"]) == (3, {"passed": 1, "not_run": 4})
    assert result.incident["test"] == "test_a.py::test_culprit"


def test_exec_ends_its_command_when_no_gpu_is_left(project):
    fake_gpus.amd(project, "gfx1151")
    write_suite(project, "abort")
    script = f"{project.python} -m pytest; {project.python} -c 'import kit; kit.meet()'"
    result = project.run("--python", project.python, "--", "sh", "-c", script, command="exec")
    assert (result.status, result.incident["kind"]) == (3, "infra")
    assert project.survivors() == []


def test_a_stall_shows_how_busy_the_gpu_was(project):
    fake_gpus.nvidia(project, "90")
    project.write("test_a.py", "import kit\ndef test_a(): kit.native.hipDeviceSynchronize()")
    result = project.run("--stall-timeout", "4s")
    assert "The GPU was 97% busy, with 3 MB in use." in result.incident["evidence"]


def test_a_gpus_error_has_it_probed(project):
    fake_gpus.amd(project, "gfx942 gfx942")
    project.write(
        "test_a.py",
        """
        import gpus, pytest
        @pytest.mark.parametrize("n", range(3))
        def test_a(n):
            if gpus.mine() == [0]:
                gpus.break_mine("fault")
                raise RuntimeError("miopenStatusUnknownError")
        def test_b(): raise RuntimeError("miopenStatusBadParm")
        """,
    )
    result = project.run("--jobs", "1")
    assert (result.status, result.json["counts"]) == (3, {"passed": 3, "failed": 1})
    assert (result.incident["kind"], result.incident["devices"]) == ("infra", [0])


def test_a_gpu_that_is_lost_without_a_failure_is_not_green(project):
    fake_gpus.amd(project, "gfx942")
    project.write("test_a.py", "import gpus\ndef test_a(): gpus.break_mine('fault')")
    result = project.run()
    assert (result.status, result.incident["phase"]) == (3, "exit")


def test_workers_that_share_a_broken_gpu_are_all_excused(project):
    fake_gpus.amd(project, "gfx942")
    project.write(
        "test_a.py",
        "import gpus, kit\ndef test_a(): kit.meet(); gpus.runtime.hipDeviceSynchronize()",
    )
    project.write(
        "test_b.py",
        "import gpus, kit\ndef test_b(): kit.meet(); gpus.runtime.hipDeviceSynchronize()",
    )
    running = project.start("--jobs", "2")
    guests = [project.meet(), project.meet()]
    project.write("gpu0", "abort")
    for guest in guests:
        guest.release()
    result = running.wait()
    assert (result.status, result.json["counts"]) == (3, {"not_run": 2})


def test_exec_hides_a_gpu_that_is_broken_at_the_start(project):
    fake_gpus.amd(project, "gfx942 gfx942 gfx942")
    project.write("gpu1", "wrong")
    words = [project.python, "-c", "import gpus, kit; kit.note(gpus.mine())"]
    assert project.run("--", *words, command="exec").status == 1
    assert gpus_used(project) == ["[0, 2]"]


def test_under_exec_a_broken_gpu_excuses_only_what_used_it(project):
    fake_gpus.amd(project, "gfx942 gfx942")
    write_suite(project, "abort")
    project.write("test_b.py", "import kit\ndef test_b(): kit.native.kit_write_to(16)")
    pytest_on = f"{project.python} -m pytest"
    found = "until grep -qs ^INFRA .out1/incidents/1/incident.txt; do :; done"
    script = f"{pytest_on} test_a.py; {found}; {pytest_on} test_a.py; {pytest_on} test_b.py"
    result = project.run("--", "sh", "-c", script, command="exec")
    assert [incident["kind"] for incident in result.incidents] == ["infra", "infra", "crash"]
