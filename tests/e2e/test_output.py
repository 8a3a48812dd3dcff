"""Each failure keeps what it wrote, within a cap."""

import xml.etree.ElementTree as ElementTree

import pytest

CAP = 100_000


def output_of(result, name):
    return result.tests[f"test_a.py::{name}"]["attempts"][0].get("output", "")


@pytest.mark.parametrize("capture", ["fd", "sys", "no"])
def test_a_failure_has_its_own_output(project, capture):
    project.write(
        "test_a.py",
        """
        import logging, os, subprocess
        import kit, pytest

        @pytest.fixture
        def talkative():
            print("in setup")
            yield
            print("in teardown")

        def talk():
            print("from python")
            kit.native.kit_say(b"from native code")
            subprocess.run(["echo", "from a child"])

        def test_quiet(): print("from another test")
        def test_fail(talkative):
            talk()
            logging.warning("from logging")
            assert False
        def test_crash(talkative):
            talk()
            os.abort()
        """,
    )
    result = project.run("--", f"--capture={capture}")
    common = ["in setup", "from python", "from native code", "from a child"]
    for name, more in ("test_fail", ["in teardown", "from logging"]), ("test_crash", []):
        output = output_of(result, name)
        assert [output.count(text) for text in common + more] == [1] * len(common + more)
        assert "from another test" not in output
        assert "from native code" in result.junit.findtext(f".//*[@name='{name}']/system-out")
    assert output_of(result, "test_quiet") == ""
    assert ("from another test" in result.output) == (capture == "no")


@pytest.mark.parametrize("capture", ["fd", "sys"])
def test_a_flood_keeps_both_ends(project, capture):
    project.write(
        "test_a.py",
        """
        import os

        def flood():
            os.write(1, b"first words\\n")
            for _ in range(200): os.write(1, b"\\xff\\0\\x1b[31m]]>" * 5000 + b"\\n")
            os.write(1, b"last words\\n")

        def test_fail():
            flood()
            raise ValueError("long\\0\\udc80" * 100_000)
        def test_die():
            flood()
            os._exit(1)
        """,
    )
    result = project.run("--", f"--capture={capture}")
    for name in "test_fail", "test_die":
        output = output_of(result, name)
        assert output.startswith("first words")
        assert output.endswith("last words\n")
        assert " cut ..." in output
        assert len(output) < CAP
    assert len(ElementTree.tostring(result.junit)) < 20 * CAP
    assert len(result.output) < CAP
    assert "\x1b" not in result.output
