"""Made-up runs like those of five public reports lead to what people concluded from them."""

from histories import Bad, MadeUp, nightly, variant

BEFORE = "test/test_nn.py::TestNN::test_large_reduction"
CULPRIT = "test/test_nn.py::TestNN::test_out_of_bounds_class"
GRAPH = "test/test_cuda.py::TestCuda::test_graph_capture"


def test_windows_hangs_from_torch_2_11_and_2_9_has_a_crash_of_its_own(triage):
    """ROCm/TheRock#5565"""
    runs = []
    for os in "windows", "linux":
        for arch in "gfx1151", "gfx1100", "gfx1101":
            for torch in "2.13.0a0", "2.9.1", "2.10.0", "2.11.0", "2.12.0":
                results = {GRAPH: "passed", BEFORE: "passed", CULPRIT: "passed"}
                if os == "windows" and torch == "2.9.1":
                    results |= {GRAPH: Bad("crash", "hipGraphLaunch"), CULPRIT: "not_run"}
                elif os == "windows" and torch != "2.10.0":
                    results[CULPRIT] = Bad("hang", "hipDeviceSynchronize")
                labels = variant(1, arch, torch, os=os, runner=f"{os}-{arch}-{torch}")
                url = f"https://ci.example.com/jobs/{len(runs)}"
                runs.append(MadeUp("nightly", labels, results, job_url=url))
    triage.store(*runs)

    hang = triage.problem("hang")
    assert (hang["tests"], hang["separated_by"]) == ([CULPRIT], ["os", "torch"])
    assert hang["separation"] == (
        "It occurs where os is windows and torch is 2.11.0 or later:"
        " in 9 of 9 such runs, and 0 of 18 others."
    )
    assert (hang["last_good_torch"][:5], hang["first_bad_torch"][:5]) == ("2.10.", "2.11.")
    assert hang["last_good_rocm"] is None
    crash = triage.problem("crash")
    assert crash["tests"] == [GRAPH]
    assert "os is windows and torch is 2.9.1 or earlier" in crash["separation"]

    issue = triage.issue(hang)
    assert issue["title"] == "test_out_of_bounds_class hangs on gfx1100, gfx1101, gfx1151"
    hangs, passes = f"**hangs with ROCm {nightly(1)}**", f"passes with ROCm {nightly(1)}"
    for line in (
        "|  | torch 2.9 | torch 2.10 | torch 2.11 | torch 2.12 | torch 2.13 |",
        f"| arch=gfx1151 os=windows | not run | {passes} | {hangs} | {hangs} | {hangs} |",
        f"| arch=gfx1151 os=linux |{f' {passes} |' * 5}",
        f"python -m pytest {CULPRIT}",
    ):
        assert line in issue["body"].splitlines()
    for part in "libmadeup.so", "(https://ci.example.com/jobs/14)", "`windows-gfx1100-2.11.0`":
        assert part in issue["body"]


def test_the_same_from_nothing_but_the_jobs_logs(project, triage):
    """ROCm/TheRock#5565"""
    for torch in "2.11.0", "2.10.0":
        lines = [f"05:36:55.0000000Z {BEFORE} PASSED [0.1s] [ 2%]"]
        if torch == "2.10.0":
            lines += [f"05:36:56.0000000Z {CULPRIT} PASSED [0.1s] [100%]"]
            lines += ["05:36:57.0000000Z ===== 2 passed in 2.00s ====="]
        else:
            lines += ["11:28:55.0000000Z ##[error]The operation was canceled."]
        log = project.write(f"{torch}.log", "".join(f"2026-06-01T{line}\n" for line in lines))
        labels = [f"--label={key}={value}" for key, value in variant(1, torch=torch).items()]
        triage.ask("import", log, *labels)

    hang = triage.problem()
    assert (hang["kind"], hang["tests"], hang["separated_by"]) == ("hang", [], ["torch"])
    assert (hang["cases"][0]["likely_test"], hang["lost_s"]) == (CULPRIT[5:], 21120)
    assert f"A guess: `{CULPRIT[5:]}`" in triage.issue(hang)["body"]


def test_an_lstm_error_is_on_one_architecture_and_only_with_large_batches(triage):
    """pytorch#177834"""
    error = Bad("failure", "RuntimeError: miopenStatusBadParm", family="miopen")
    sizes = {f"test_lstm.py::test_batch[{size}]": size for size in (10, 100, 200, 400)}
    nvidia = {"arch": "sm_90", "os": "linux", "cuda": "12.8", "torch": "2.10.0+cu128"}
    for number in range(2):
        for labels in variant(1, "gfx1201"), variant(1, "gfx1100"), nvidia:
            broken = labels["arch"] == "gfx1201"
            results = {t: error if broken and size > 100 else "passed" for t, size in sizes.items()}
            runner = {"runner": f"{labels['arch']}-{number}"}
            triage.store(MadeUp(f"canary-{number}", labels | runner, results))

    problem = triage.problem()
    assert (problem["family"], problem["arches"]) == ("miopen", ["gfx1201"])
    assert [sizes[test] for test in problem["tests"]] == [200, 400]
    assert problem["separated_by"] == ["arch"]


def test_an_rnn_error_comes_with_one_cudnn(triage):
    """pytorch#155798"""
    error = Bad("failure", "RuntimeError: cuDNN error: CUDNN_STATUS_BAD_PARAM", family="cudnn")
    for torch, cudnn in ("2.7.1", "9.7.1"), ("2.7.1", "9.5.1"), ("2.6.0", "9.5.1"):
        for arch in "sm_86", "sm_89":
            labels = {"arch": arch, "cuda": "12.6", "torch": f"{torch}+cu126"}
            results = {"test_rnn.py::test_to_cuda": error if cudnn == "9.7.1" else "passed"}
            triage.store(MadeUp(f"{torch}-{cudnn}", labels, results, libraries={"cudnn": cudnn}))

    problem = triage.problem()
    assert (problem["state"], problem["separated_by"]) == ("open", ["cudnn"])
    assert problem["changes"] == [{"name": "cudnn", "before": "9.5.1", "after": "9.7.1"}]


def test_among_seven_machines_one_package_explains_an_error_and_another_a_stall(triage):
    """A Transformer Engine thread"""
    error = Bad("failure", "RuntimeError: cuBLAS Error: the requested functionality is missing")
    people = [
        ("2.1.0", "2.7.4", "1.26.4", "2.6.0"),
        ("1.13.0", "2.6.3", "2.2.0", "2.6.0"),
        ("2.1.0", "2.6.3", "2.2.0", "2.5.1"),
        ("1.13.0", "2.7.4", "1.26.4", "2.5.1"),
        ("2.2.0", "2.6.3", "1.26.4", "2.6.0"),
        ("1.13.0", "2.6.3", "1.26.4", "2.5.1"),
        ("1.12.0", "2.7.4", "2.2.0", "2.6.0"),
    ]
    for number, (engine, attention, numpy, torch) in enumerate(people):
        labels = {"arch": "sm_90", "torch": torch, "runner": f"machine-{number}"}
        packages = {"transformer-engine": engine, "flash-attn": attention, "numpy": numpy}
        results = {"test_fp8.py::test_linear": error if engine > "2" else "passed"}
        stall = Bad("hang", "cudaStreamSynchronize") if attention == "2.7.4" else None
        triage.store(
            MadeUp(f"test-{number}", labels, results, packages),
            MadeUp(f"train-{number}", labels, {}, packages, outside=stall, command=["train.sh"]),
        )

    problem = triage.problem("cuBLAS")
    assert problem["separated_by"] == ["transformer-engine"]
    assert "transformer-engine is 2.1.0 or later" in problem["separation"]
    assert problem["state"] == "open"
    assert {"name": "transformer-engine", "before": "1.13.0", "after": "2.1.0"} in problem[
        "changes"
    ]
    stall = triage.problem("hang")
    assert (stall["tests"], stall["separated_by"]) == ([], ["flash-attn"])


def test_failed_jobs_are_sorted_and_a_model_that_no_longer_flakes_is_not_excused(triage):
    """pytorch#169024"""
    wrong = Bad("failure", "accuracy is fail_accuracy, expected pass")
    models = ["broken", "flaky", "once_flaky", "regressed", "victim"]

    def job(key, day, failing, arch="gfx942", runner="good", error=wrong):
        results = {f"models.csv::{m}": error if m in failing else "passed" for m in models}
        return MadeUp(key, variant(day, arch, runner=runner), results)

    history = []
    for day in range(60):
        failing = {"broken"} if day >= 50 else set()
        failing |= {"flaky"} if day % 7 == 3 else set()
        failing |= {"once_flaky"} if day in (0, 2, 5, 6) else set()
        history.append(job(f"nightly-{day}", day, failing))
    lost = Bad("failure", "RuntimeError: No HIP GPUs are available", family="no_gpu")
    triage.store(
        *history,
        job("pr", 60, {"broken", "flaky", "once_flaky", "regressed"}),
        job("pr", 60, {"victim"}, "gfx950", "sick", lost),
        job("pr", 60, {"regressed"}, "gfx1100"),
    )
    assert triage.ask("unstable", "arch=gfx110X", "--reason=Being brought up").status == 0

    found = triage.json("gate", "pr", "--baseline=nightly-*")
    assert {
        (f["test"].partition("::")[2], f["labels"]["arch"]): (f["verdict"], f["unstable"])
        for f in found["findings"]
    } == {
        ("broken", "gfx942"): ("known", None),
        ("flaky", "gfx942"): ("flaky", None),
        ("once_flaky", "gfx942"): ("new", None),
        ("regressed", "gfx942"): ("new", None),
        ("victim", "gfx950"): ("infrastructure", None),
        ("regressed", "gfx1100"): ("new", "Being brought up"),
    }
    assert (found["gate"], found["gate_reason"]) == (1, "2 new failures")
