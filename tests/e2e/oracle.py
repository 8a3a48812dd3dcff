"""Plain pytest as the judge of what torchdog should report."""

import json
import shutil

from harness import KIT


def plain_outcomes(project, *args):
    shutil.copy(KIT / "plain_outcomes.py", project.path)
    options = ["-q", "-p", "plain_outcomes", "--continue-on-collection-errors"]
    project.spawn(project.python, "-m", "pytest", *options, *args).wait()
    saved = project.path / ".plain.json"
    outcomes = json.loads(saved.read_text())
    saved.unlink()
    return outcomes


def assert_parity(project, *args, options=()):
    """Both runners must give the same outcomes, and leave the same notes in the same order.

    Returns torchdog's result and the notes.
    """
    expected = plain_outcomes(project, *args)
    expected_notes = [note.text for note in project.notes()]
    result = project.run(*options, "--", *args)
    assert expected
    assert {test: it for test, it in result.outcomes.items() if it != "not_run"} == expected
    assert [note.text for note in project.notes()] == expected_notes
    assert result.status == int(not {"failed", "error"}.isdisjoint(expected.values()))
    assert result.incidents == []
    return result, expected_notes
