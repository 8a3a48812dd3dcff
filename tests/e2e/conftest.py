import os
import subprocess
import sys

import pytest
from fleets import Fleet
from harness import KIT, Project
from servers import Server
from triage import Triage

pytest.register_assert_rewrite("oracle")


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("kit") / "libkit.so"
    flags = ["-O1", "-shared", "-fPIC", "-pthread"]
    subprocess.run(["cc", *flags, KIT / "native.c", "-o", path], check=True)
    return path


@pytest.fixture
def project(tmp_path, library):
    project = Project(tmp_path, sys.executable, library)
    yield project
    project.close()


@pytest.fixture
def torch_project(project):
    """A project whose interpreter has torch."""
    project.python = os.environ.get("TEST_TORCH_PYTHON", sys.executable)
    return project


@pytest.fixture(params=os.environ.get("TEST_PYTHONS", sys.executable).split(os.pathsep))
def any_project(request, project):
    """A project for each interpreter in TEST_PYTHONS."""
    project.python = request.param
    return project


@pytest.fixture
def start_server(project):
    """Starts a server with any options. Each has its own ports and data."""
    servers = []

    def start(*args, **options):
        servers.append(Server(project, *args, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def server(start_server):
    return start_server("--lease-timeout", "5s")


@pytest.fixture
def fleet(project, server):
    fleet = Fleet(project, server)
    yield fleet
    fleet.print_logs()


@pytest.fixture
def triage(project, server):
    return Triage(project, server)
