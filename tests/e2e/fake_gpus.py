"""Gives a project GPUs that are only a library, built from kit/fake_driver.c."""

import subprocess

from harness import KIT

# For the suite: which GPU it has, and the means to break it.
MODULE = """
    import ctypes, os, pathlib
    runtime = ctypes.CDLL(os.environ["FAKE_RUNTIME"])
    def mine():
        return [gpu for gpu in map(runtime.fake_gpu, range(8)) if gpu >= 0]
    def break_mine(illness):
        pathlib.Path(os.environ["KIT_PROJECT"], f"gpu{mine()[0]}").write_text(illness)
    """


def _install(project, archs, folder, names, flags):
    folder.mkdir(parents=True, exist_ok=True)
    library = folder / names[0]
    subprocess.run(
        ["cc", "-shared", "-fPIC", *flags, KIT / "fake_driver.c", "-o", library], check=True
    )
    for name in names[1:]:
        (folder / name).symlink_to(library)
    project.write("gpus.py", MODULE)
    project.env |= {"FAKE_GPUS": archs, "FAKE_RUNTIME": str(library)}
    for name in "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES":
        project.env.pop(name, None)
    project.env.pop("TORCHDOG_GPUS", None)
    return library


def amd(project, archs, major=7, folder=None):
    """By default it is where one of TheRock's wheels would put it."""
    site = project.path / "site"
    project.env["PYTHONPATH"] = str(site)
    names = [f"libamdhip64.so.{major}", "libMIOpen.so.1"]
    folder = folder or site / "_rocm_sdk_core/lib"
    return _install(project, archs, folder, names, [f"-DHIP_MAJOR={major}"])


def nvidia(project, archs):
    """Each architecture is two digits."""
    torch(project, "2.10.0+cu128", cuda="12.8")
    project.env["LD_LIBRARY_PATH"] = str(project.path / "driver")
    names = ["libcuda.so.1", "libnvidia-ml.so.1", "libcudnn.so.9"]
    return _install(project, archs, project.path / "driver", names, [])


def torch(project, version, cuda=None, hip=None, source=""):
    """A torch that is only its version file, and `source`."""
    project.env["PYTHONPATH"] = str(project.path / "site")
    project.write("site/torch/__init__.py", source)
    lines = f"__version__ = {version!r}\ncuda: str = {cuda!r}\nhip: str = {hip!r}\n"
    project.write("site/torch/version.py", lines)
