"""Stores made-up runs in the real server, and asks it about them with the real commands."""

import json


class Triage:
    def __init__(self, project, server):
        self.project = project
        self.server = server

    def store(self, *runs):
        folders = [run.write(self.project.path) for run in runs]
        assert self.ask("upload", *folders).status == 0

    def ask(self, command, *words):
        return self.project.torchdog(command, "--server", self.server.grpc, *words)

    def json(self, command, *words):
        return json.loads(self.ask(command, "--json", *words).output)

    def problem(self, part=""):
        """All about the one problem that has this in its signature."""
        problems = self.server.get("/api/v1/problems")["problems"]
        (found,) = [problem for problem in problems if part in problem["signature"]]
        detail = self.server.get(f"/api/v1/problems/{found['id']}")
        assert detail["problem"] == found
        return found | detail

    def issue(self, problem):
        return self.server.get(f"/api/v1/problems/{problem['id']}/issue")

    def verdicts(self, key, *words):
        findings = self.json("verdicts", key, *words)["findings"]
        return {finding["test"]: finding["verdict"] for finding in findings}
