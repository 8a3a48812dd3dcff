"""Finding GPUs, and giving them to workers."""

import os
import subprocess
from pathlib import Path

import fake_gpus
import pytest
from harness import ROOT

NOTES_ITS_GPUS = """
    import gpus, kit, os
    def test_it():
        kit.note(f"{gpus.mine()} {os.environ.get('GPU_DEVICE_ORDINAL')}")
        kit.meet()
    """


def gpus_of(result):
    return result.json["environment"]["gpus"]


def run_side_by_side(project, workers, *options, **keywords):
    """The GPUs that each worker saw, with all of them in a test at once."""
    for number in range(workers):
        project.write(f"test_{number}.py", NOTES_ITS_GPUS)
    running = project.start(*options, **keywords)
    for guest in [project.meet() for _ in range(workers)]:
        guest.release()
    assert running.wait().status == 0
    return sorted(note.text.removesuffix(" None") for note in project.notes())


@pytest.fixture
def suite(project):
    project.write("test_a.py", "def test_a(): pass")
    return project


@pytest.mark.parametrize("major", [5, 6, 7])
def test_each_version_of_hip_lists_its_devices(suite, major):
    library = fake_gpus.amd(suite, "gfx90a:sramecc+:xnack- gfx1101", major)
    result = suite.run()
    assert result.status == 0
    assert result.json["labels"]["arch"] == "gfx1101+gfx90a"
    gpus = gpus_of(result)
    assert (gpus["vendor"], gpus["source"]) == ("amd", str(library))
    assert (gpus["versions"]["hip"], gpus["versions"]["miopen"]) == (f"{major}.14.123", "3.5.1")
    assert gpus["devices"][1] == {
        "index": 1,
        "name": "Fake Radeon 1",
        "arch": "gfx1101",
        "family": "gfx110X-all",
        "pci": "0000:11:00.0",
        "memory_bytes": 16 << 30,
    }
    assert (gpus["devices"][0]["index"], gpus["devices"][0]["family"]) == (0, "gfx90a")


def test_torchs_own_hip_comes_before_the_systems(suite):
    fake_gpus.amd(suite, "gfx942", major=7, folder=suite.path / "system")
    own = fake_gpus.amd(suite, "gfx942", major=6, folder=suite.path / "site/torch/lib")
    own.rename(own.with_name("libamdhip64.so"))
    result = suite.run(env={"LD_LIBRARY_PATH": str(suite.path / "system")})
    assert gpus_of(result)["versions"]["hip"] == "6.14.123"


def test_nvidia_devices_are_listed(suite):
    fake_gpus.nvidia(suite, "90")
    result = suite.run()
    assert (result.json["labels"]["arch"], result.json["labels"]["cuda"]) == ("sm_90", "12.8")
    gpus = gpus_of(result)
    assert gpus["versions"] == {"cuda_driver": "12.8", "cudnn": "9.10.2", "driver": "570.86"}
    assert (gpus["devices"][0]["name"], gpus["devices"][0]["memory_bytes"]) == (
        "Fake Hopper 0",
        80 << 30,
    )


@pytest.mark.parametrize(
    ("masks", "seen"),
    [
        ({}, ["[0]", "[1]", "[2]", "[3]"]),
        ({"HIP_VISIBLE_DEVICES": "3,1", "GPU_DEVICE_ORDINAL": "0"}, ["[1]", "[3]"]),
        ({"CUDA_VISIBLE_DEVICES": "2,3"}, ["[2]", "[3]"]),
        ({"ROCR_VISIBLE_DEVICES": "1,2,3", "HIP_VISIBLE_DEVICES": "0,2"}, ["[1]", "[3]"]),
    ],
)
def test_each_gpu_inside_the_masks_gets_a_worker(project, masks, seen):
    fake_gpus.amd(project, "gfx942 " * 4)
    assert run_side_by_side(project, len(seen), env=masks) == seen


def test_nvidia_workers_stay_inside_the_mask(project):
    fake_gpus.nvidia(project, "90 90 90")
    assert run_side_by_side(project, 2, env={"CUDA_VISIBLE_DEVICES": "2,0"}) == ["[0]", "[2]"]


def test_more_jobs_than_gpus_share_them_evenly(project):
    fake_gpus.amd(project, "gfx942 gfx942")
    assert run_side_by_side(project, 4, "--jobs", "4") == ["[0]", "[0]", "[1]", "[1]"]


@pytest.mark.parametrize("which", ["all", "off"])
def test_a_distributed_suite_can_have_every_gpu(project, which):
    fake_gpus.amd(project, "gfx942 gfx942")
    assert run_side_by_side(project, 1, "--gpus", which) == ["[0, 1]"]


@pytest.mark.parametrize(
    ("options", "variables", "status"),
    [
        ([], {}, 0),
        (["--require-gpu"], {}, 3),
        ([], {"PYTORCH_TEST_WITH_ROCM": "1"}, 3),
        ([], {"PYTORCH_TESTING_DEVICE_ONLY_FOR": "cuda"}, 3),
        ([], {"PYTORCH_TESTING_DEVICE_ONLY_FOR": "cpu,cuda"}, 0),
        (["--require-gpu=false"], {"PYTORCH_TEST_WITH_ROCM": "1"}, 0),
    ],
)
def test_a_run_that_needs_a_gpu_is_not_green_without_one(suite, options, variables, status):
    fake_gpus.amd(suite, "gfx942")
    fake_gpus.torch(suite, "2.10.0+rocm7.14.0", hip="7.14")
    result = suite.run(*options, env=variables | {"HIP_VISIBLE_DEVICES": ""})
    assert result.status == status
    if status == 3:
        assert "finds no device (hipErrorNoDevice); with HIP_VISIBLE_DEVICES=''" in result.output
        assert result.outcomes == {}


def test_exec_does_not_start_its_command_without_a_needed_gpu(project):
    fake_gpus.amd(project, "")
    fake_gpus.torch(project, "2.10.0+rocm7.14.0", hip="7.14")
    options = ["--python", project.python, "--require-gpu"]
    assert project.run(*options, "--", "touch", "ran", command="exec").status == 3
    assert not (project.path / "ran").exists()


def test_a_cpu_build_of_torch_cannot_use_the_gpu(suite):
    fake_gpus.amd(suite, "gfx942")
    fake_gpus.torch(suite, "2.10.0+cpu")
    result = suite.run(env={"PYTORCH_TEST_WITH_ROCM": "1"})
    assert result.status == 3
    assert "torch 2.10.0+cpu is built for the CPU alone" in result.output


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="sysfs would list this machine's GPUs")
@pytest.mark.parametrize(("torch", "status"), [("2.10.0+cpu", 0), ("2.10.0+rocm7.14.0", 3)])
def test_a_runtime_that_hangs_as_it_starts_is_abandoned(suite, torch, status):
    fake_gpus.amd(suite, "gfx942")
    fake_gpus.torch(suite, torch)
    suite.write("runtime0", "hang")
    result = suite.run("--stall-timeout", "10s")
    assert "HIP could not list the GPUs: it did not answer in 10s" in result.output
    assert result.status == status
    assert suite.survivors() == []


def test_the_environment_is_recorded_without_secrets(suite):
    version = "2.13.0+rocm10.1.0a20260811.bkc.20260813"
    fake_gpus.torch(suite, version, hip="10.1.26321")
    (suite.path / "site/Rocm_Sdk.core-10.1.0a20260811.dist-info").mkdir()
    secrets = {"GITHUB_TOKEN": "hush", "PYTORCH_TEST_UPLOAD_TOKEN": "hush", "ANYTHING": "hush"}
    result = suite.run(env=secrets | {"PYTORCH_TEST_WITH_SLOW": "1"})
    environment = result.json["environment"]
    assert result.json["labels"]["rocm"] == "10.1.0a20260811+bkc.20260813"
    assert environment["versions"]["torch"] == version
    assert environment["versions"]["kernel"] == os.uname().release
    assert environment["packages"]["rocm-sdk-core"] == "10.1.0a20260811"
    assert environment["packages"]["pytest"] == pytest.__version__
    assert environment["variables"]["PYTORCH_TEST_WITH_SLOW"] == "1"
    assert environment["memory_bytes"] > 0
    assert b"hush" not in (result.folder / "journal.pb").read_bytes()


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this machine has an AMD GPU")
@pytest.mark.parametrize("library", list(filter(None, os.environ.get("TEST_HIP", "").split(":"))))
def test_the_real_hip_runtime_finds_no_device(suite, library):
    real = Path(library)
    (suite.path / "site/_rocm_sdk_core").mkdir(parents=True)
    (suite.path / "site/_rocm_sdk_core/lib").symlink_to(real.parent)
    fake_gpus.torch(suite, "2.10.0+rocm6.3", hip="6.3")
    result = suite.run("--gpus", "one", "--require-gpu")
    assert result.status == 3
    assert "finds no device (hipErrorNoDevice)" in result.output
    assert gpus_of(result)["versions"]["hip"].split(".")[0] == real.name.split(".")[2]


@pytest.mark.parametrize(
    "folder", list(filter(None, os.environ.get("TEST_HIP_HEADERS", "").split(":")))
)
def test_the_struct_layout_is_the_real_headers(folder):
    source = """
        #include <hip/hip_runtime_api.h>
        #include "agent/gpu/hip_layout.h"
        #ifdef hipDeviceProp_t
        constexpr auto layout = torchdog::kHip6Layout;
        #else
        constexpr auto layout = torchdog::kHip5Layout;
        #endif
        static_assert(offsetof(hipDeviceProp_t, name) == layout.name);
        static_assert(offsetof(hipDeviceProp_t, totalGlobalMem) == layout.total_memory);
        static_assert(offsetof(hipDeviceProp_t, gcnArchName) == layout.arch);
        static_assert(hipMemcpyDeviceToHost == 2 && hipErrorOutOfMemory == 2);
        """
    flags = ["-std=c++20", "-fsyntax-only", "-D__HIP_PLATFORM_AMD__", f"-I{ROOT}", f"-I{folder}"]
    done = subprocess.run(
        ["c++", *flags, "-xc++", "-"], input=source, text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
