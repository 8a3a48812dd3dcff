"""Which worker runs what, and in what order."""

from collections import defaultdict

NOTING = """
    import kit, pytest

    @pytest.fixture(autouse=True)
    def note(request): kit.note(request.node.nodeid)
"""


def by_process(project):
    tests = defaultdict(list)
    for pid, test in project.notes():
        tests[pid].append(test)
    return list(tests.values())


def test_jobs_run_at_once(project):
    for name in "abc":
        project.write(f"test_{name}.py", "import kit\ndef test_it(): kit.meet()")
    running = project.start("--jobs", "3")
    guests = [project.meet() for _ in range(3)]
    assert len({guest.pid for guest in guests}) == 3
    for guest in guests:
        guest.release()
    assert running.wait().json["counts"] == {"passed": 3}


def test_longest_files_go_first(project):
    for name in "abcd":
        project.write(
            f"test_{name}.py",
            f"""
            import time, kit
            def test_it():
                if kit.first_time("{name}"):
                    time.sleep({1.5 * (name in "cd")})
                else:
                    kit.note("{name}")
                    kit.meet()
            """,
        )
    assert project.run("--jobs", "2").status == 0
    running = project.start("--jobs", "2")
    for expected in {"c", "d"}, {"a", "b"}:
        guests = [project.meet(), project.meet()]
        assert {note.text for note in project.notes()} == expected
        for guest in guests:
            guest.release()
    assert running.wait().status == 0


def test_an_idle_worker_takes_whole_classes_from_a_busy_one(project):
    project.write("conftest.py", NOTING)
    project.write(
        "test_a.py",
        """
        import time

        class Base:
            def test_1(self): time.sleep(0.1)
            def test_2(self): time.sleep(0.1)

        for i in range(10, 30): globals()[f"Test{i}"] = type("", (Base,), {})
        """,
    )
    result = project.run("--jobs", "2")
    assert result.json["counts"] == {"passed": 40}
    shares = by_process(project)
    assert len(shares) >= 2
    assert sorted(test for share in shares for test in share) == list(result.tests)
    for share in shares:
        assert share == sorted(share)
        assert [test[:-1] for test in share[::2]] == [test[:-1] for test in share[1::2]]


def test_a_long_test_does_not_hold_up_the_rest_of_its_file(project):
    project.write(
        "test_a.py",
        """
        import kit
        def test_first(): kit.meet()
        def test_second(): kit.meet()
        """,
    )
    running = project.start("--jobs", "2")
    for guest in [project.meet(), project.meet()]:
        guest.release()
    assert running.wait().json["counts"] == {"passed": 2}


def test_serial_tests_run_alone(project):
    project.write("pytest.ini", "[pytest]\nmarkers = serial")
    for name in "abc":
        project.write(
            f"test_{name}.py",
            """
            import time, kit, pytest

            alone = pytest.param("serial", marks=pytest.mark.serial)
            @pytest.mark.parametrize("kind", ["shared"] * 4 + [alone] + ["shared"] * 4)
            def test_it(kind):
                kit.note(f"begin {kind}")
                time.sleep(0.05)
                kit.note(f"end {kind}")
            """,
        )
    assert project.run("--jobs", "3").json["counts"] == {"passed": 27}
    running, serial = [], 0
    for _, text in project.notes():
        event, kind = text.split()
        (running.append if event == "begin" else running.remove)(kind)
        assert "serial" not in running or running == ["serial"]
        serial += text == "begin serial"
    assert serial == 3


def test_isolation_table(project):
    project.write("conftest.py", NOTING)
    project.write("rules.yaml", "isolation:\n  - {match: 'sub/*.py', process: file}")
    names = ["sub/test_b", "sub/test_c", "test_cuda_trace", "test_d", "test_e", "test_f"]
    for name in names:
        project.write(f"{name}.py", "def test_1(): pass\ndef test_2(): pass")
    files = [f"{name}.py" for name in names]
    result = project.run("--config", "rules.yaml", "--isolate", "test_f.py=test", "--", *files)
    assert result.json["counts"] == {"passed": 12}
    assert [len(share) for share in by_process(project)] == [2, 2, 1, 1, 4, 1, 1]


def test_maxfail_counts_across_workers(project):
    for name in "abcdef":
        project.write(f"test_{name}.py", "def test_it(): assert False")
    result = project.run("--jobs", "2", "--", "--maxfail=2")
    # The other worker may already have begun a third.
    assert result.json["counts"]["failed"] in (2, 3)
    assert result.status == 1
