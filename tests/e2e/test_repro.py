"""`torchdog repro`: from a run folder to the smallest command."""

import shutil
import subprocess

import fake_gpus
import pytest
from harness import TORCHDOG

STATE = """
    import kit, pytest
    done = set()
    @pytest.mark.parametrize("n", range({count}))
    def test_earlier(n):
        done.add(n)
    def test_victim():
        if {culprits} <= done:
            {trouble}
    """


def write_state(project, culprits, trouble="assert 0, 'polluted'", count=12):
    project.write("test_a.py", STATE.format(count=count, culprits=culprits, trouble=trouble))


def repro(project, run, *options):
    return project.torchdog("repro", run.folder, "--out", project.path / ".repro", *options)


def command_of(result):
    return result.output.splitlines()[-1].strip()


def chosen(result):
    return [word.strip("'") for word in command_of(result).split() if "::" in word]


def shell(project, command):
    return subprocess.run(["sh", "-c", command], env=project.env, cwd="/").returncode


def test_a_failure_that_needs_nothing_else_takes_one_try(project):
    write_state(project, "set()")
    result = repro(project, project.run())
    assert result.status == 1
    assert "Try 1, alone: it showed" in result.output
    assert "Try 2" not in result.output
    assert chosen(result) == ["test_a.py::test_victim"]


@pytest.mark.parametrize("culprits", [{0}, {11}, {2, 9}])
def test_the_workers_order_is_reduced_to_the_culprits(project, culprits):
    write_state(project, culprits)
    result = repro(project, project.run("--", "-x"), "--tries", "1")
    earlier = [f"test_a.py::test_earlier[{n}]" for n in sorted(culprits)]
    assert (result.status, chosen(result)) == (1, [*earlier, "test_a.py::test_victim"])
    assert shell(project, command_of(result)) == 1


def test_a_hang_is_judged_by_the_runs_own_settings(project):
    write_state(project, {1}, "kit.native.hipDeviceSynchronize()", count=2)
    config = project.write("c.yaml", "timeouts: [{match: '*victim', stall_timeout: 2s}]")
    run = project.run("--config", config, "--stall-timeout", "1h")
    config.unlink()
    result = repro(project, run, "--tries", "1")
    assert chosen(result) == ["test_a.py::test_earlier[1]", "test_a.py::test_victim"]


def test_the_culprit_may_be_in_another_file_and_the_run_an_exec(project):
    project.write("test_a.py", "import os\ndef test_x(): pass\ndef test_y(): os.environ['X'] = '1'")
    project.write(
        "test_b.py",
        "import os, kit\ndef test_z():\n    if 'X' in os.environ: kit.native.kit_write_to(16)",
    )
    run = project.run("--", project.python, "-m", "pytest", command="exec")
    result = repro(project, run, "--tries", "1")
    assert chosen(result) == ["test_a.py::test_y", "test_b.py::test_z"]


def test_a_crash_at_exit_is_traced_to_the_test_that_armed_it(project):
    project.write(
        "test_a.py",
        """
        import atexit, kit
        def test_arms(): atexit.register(kit.native.kit_write_to, 16)
        def test_innocent(): pass
        def test_last(): pass
        """,
    )
    result = repro(project, project.run(), "--tries", "1")
    assert chosen(result) == ["test_a.py::test_arms", "test_a.py::test_last"]


def test_another_failure_is_not_taken_for_it(project):
    project.write(
        "test_a.py",
        """
        import kit
        def test_a(): pass
        def test_b(): raise KeyError("once") if kit.first_time("x") else ValueError("other")
        """,
    )
    result = repro(project, project.run(), "--tries", "2")
    assert result.status == 0
    assert "something else showed: v1 failure: ValueError: other" in result.output
    assert "It did not show in 4 tries" in result.output


def test_a_cancel_ends_the_search_with_the_best_so_far(project):
    project.write(
        "test_a.py",
        """
        import kit, pytest
        done = set()
        @pytest.mark.parametrize("n", range(30))
        def test_earlier(n):
            done.add(n)
        def test_victim():
            if 0 < len(done) < 30:
                kit.meet()
            assert not done
        """,
    )
    words = ["repro", project.run().folder, "--tries", "1"]
    running = project.spawn(TORCHDOG, *words)
    project.meet()
    running.process.terminate()
    result = running.wait()
    assert result.status == 1
    assert "It shows after 30 earlier tests, and there was no time to try fewer" in result.output
    assert shell(project, command_of(result)) == 123  # How xargs passes on a failure.


def test_a_run_from_another_machine_needs_only_a_directory(project):
    project.write("there/pytest.ini", "[pytest]")
    project.write("there/test_a.py", "def test_a(): assert 0")
    run = project.run(cwd=project.path / "there")
    shutil.move(project.path / "there", project.path / "here")
    result = repro(project, run)
    assert result.status == 2
    assert "--directory" in result.output
    result = repro(project, run, "--directory", "here")
    assert result.status == 1
    assert command_of(result).startswith(f"cd {project.path}/here && ")


def test_a_test_that_is_gone_is_not_taken_for_mended(project):
    project.write("test_a.py", "def test_a(): assert 0")
    run = project.run()
    project.write("test_a.py", "import nothing_by_this_name")
    result = repro(project, run)
    assert result.status == 3
    assert "nothing_by_this_name" in result.output


def test_the_choice_of_trouble(project):
    project.write(
        "test_a.py",
        """
        import kit
        def test_fails(): assert 0
        def test_crashes(): kit.native.kit_write_to(16)
        def test_passes(): pass
        """,
    )
    run = project.run()
    assert chosen(project.torchdog("repro", run.folder)) == ["test_a.py::test_crashes"]
    assert chosen(repro(project, run, "--test", "test_fails")) == ["test_a.py::test_fails"]
    for words, message in [
        (["--test", "test_passes"], "no test named 'test_passes' failed"),
        (["--incident", "2"], "there is no incident 2: the run has 1 incident"),
        (["--tries", "none"], "--tries is 'none'"),
        (["--budget", "soon"], "--budget is 'soon'"),
    ]:
        result = project.torchdog("repro", run.folder, *words)
        assert result.status == 2
        assert message in result.output


def test_on_a_gpu_a_serialised_try_names_the_kernel(project):
    fake_gpus.amd(project, "gfx1151")
    project.write(
        "test_a.py",
        """
        import os, kit
        def test_a():
            if os.environ.get("AMD_SERIALIZE_KERNEL") == "3":
                with open(f"{os.environ['AMD_LOG_LEVEL_FILE']}_{os.getpid()}", "w") as log:
                    for name in "_Z4fillPf", "_ZN2at6native8nll_lossEPf":
                        print(":3:rocvirtual.cpp :3031: 1 us: ShaderName :", name, file=log)
            kit.native.hipDeviceSynchronize()
        """,
    )
    result = repro(project, project.run("--stall-timeout", "2s"))
    assert "serialised: the last kernel was at::native::nll_loss" in result.output
    assert chosen(result) == ["test_a.py::test_a"]


def test_the_culprit_may_be_a_file_that_was_only_imported(project):
    project.write("test_a.py", "import os\nos.environ['X'] = '1'")
    project.write(
        "test_b.py",
        "import os, uuid\ndef test_b(): assert 'X' not in os.environ, f'job {uuid.uuid4()}'",
    )
    result = repro(project, project.run(), "--tries", "1")
    assert command_of(result).endswith("-m pytest test_a.py test_b.py::test_b")


@pytest.mark.parametrize(
    "source", ["import flag", "import os; flag = os.environ['PYTHONPATH'][:3]"]
)
def test_what_needs_its_wrapper_is_shown_with_it(project, source):
    project.write("lib/flag.py", "")
    project.write("test_a.py", f"{source}\ndef test_a(): assert 'lib' not in str(flag)")
    script = f"PYTHONPATH=lib {project.python} -m pytest"
    result = repro(project, project.run("--", "sh", "-c", script, command="exec"), "--tries", "1")
    assert result.status == 1
    assert command_of(result).endswith(f"sh -c '{script}'")


def test_it_gets_one_working_gpu_as_its_worker_did(project):
    fake_gpus.amd(project, "gfx942 gfx942 gfx942")
    project.write("test_a.py", "import gpus, kit\ndef test_a(): kit.note(gpus.mine()); assert 0")
    run = project.run("--jobs", "1")
    project.write("gpu0", "wrong")
    assert "GPU 0 (gfx942, 0000:10:00.0) failed its health check" in repro(project, run).output
    assert [note.text for note in project.notes()] == ["[0]", "[1]", "[1]"]
