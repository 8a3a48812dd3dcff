import json
import sys

import chaos
import pytest


def test_a_run_through_faults_counts_each_test_once(project):
    result = project.spawn(sys.executable, chaos.__file__, "--seed=1", "--faults=14").wait()
    if result.status == chaos.CANNOT_RUN:
        pytest.skip(result.output)
    assert result.status == 0
    assert json.loads(result.output)["tests"] == 28 * chaos.TESTS_IN_FILE
