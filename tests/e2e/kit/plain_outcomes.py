"""A plugin for plain pytest that saves the outcomes which its own summary line counts."""

import json
import os

# From the weakest to the strongest: a test that passes and then errs in teardown is an error.
CATEGORIES = ["passed", "xpassed", "xfailed", "skipped", "error", "failed"]


def pytest_terminal_summary(terminalreporter):
    outcomes = {}
    for category in CATEGORIES:
        for report in terminalreporter.stats.get(category, []):
            is_subtest = hasattr(report, "context")
            if category == "failed" or not is_subtest:
                outcomes[report.nodeid] = category
    for report in terminalreporter.stats.get("subtests failed", []):
        outcomes[report.nodeid] = "failed"
    with open(os.path.join(os.environ["KIT_PROJECT"], ".plain.json"), "w") as file:
        json.dump(outcomes, file)
