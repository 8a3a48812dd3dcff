"""What the tests of limits share."""

MIB = 1 << 20
LAUGHS = "- &a0 [x, x]\n" + "".join(f"- &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))


def caps(memory_mib, cpu_seconds=30):
    return ["prlimit", f"--data={memory_mib * MIB}", f"--cpu={cpu_seconds}", "--core=0"]
