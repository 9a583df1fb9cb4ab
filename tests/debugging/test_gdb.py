"""Real gdb, driven through kernels.cu. Expected values follow from that source: see `total`."""

import math
import re
import signal
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("kernels.cu")


def line(comment):
    lines = SOURCE.read_text().splitlines()
    return next(number for number, text in enumerate(lines, 1) if text.endswith(f"// {comment}"))


def stop_at(comment, condition=""):
    return [f"tbreak kernels.cu:{line(comment)} {condition}", "continue"]


def total(block, thread):
    return 100 * block + 20 * (thread + 1)


def result(block, thread):
    exchanged = total(block, (thread + 1) % 4) + total(block, thread ^ 1)
    return exchanged + 6 + thread % 2 + 2 * total(block, 0) + 3 + math.factorial(3 * thread + 1)


OUTPUT = f"out: {' '.join(str(result(block, thread)) for block in range(3) for thread in range(4))}"


def printed(output):
    """What each `print` gave, less the addresses of references."""
    return re.findall(r"^\$\d+ = (?:\(.* &\) @0x\w+: )?(.*)$", output, re.MULTILINE)


def frames(output):
    found = re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+).* at .*kernels.cu:(\d+)$", output, re.MULTILINE)
    return [(name, int(number)) for name, number in found]


@pytest.fixture(scope="module")
def debug(cli):
    def run(*commands, options=(), arguments=()):
        script = [f"--ex={command}" for command in commands]
        done = cli("debug", "--batch", *options, *script, SOURCE, "--", *arguments)
        assert "optimized out" not in done.stdout
        assert "Python Exception" not in done.stderr
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_a_local_is_passed_by_reference_through_two_functions(debug):
    output = debug(
        *stop_at("outer call"),
        *["print total", "step", "print total", "print amount", "step", "backtrace", "print total", "print *amount"],
        *["next", "print total", "frame function kernel", "print total", "print threadIdx", "print blockIdx.x"],
        "continue",
        options=["--block", "1", "--thread", "2"],
    )
    assert printed(output) == ["100", "100", "30", "100", "30", "130", "130", "{x = 2, y = 0, z = 0}", "1"]
    assert frames(output)[:3] == [
        ("add", line("add")),
        ("add_twice", line("first call")),
        ("kernel", line("outer call")),
    ]
    assert OUTPUT in output


def test_variables_of_every_kind_and_space(debug):
    output = debug(
        *stop_at("doubled", "if x == 2"),
        *["print y", "up", "print i", "print sum"],
        *stop_at("store"),
        *["print odd", "print sum", "print steps", "print *in@4", "info locals", "info args"],
        *stop_at("weigh"),
        *["print *weight", "print *cell", "print range", "print weights", "print launches", "print spare[1]"],
        *["up", "print tile", "print gridDim.x * blockDim.x"],
        options=["--block", "2", "--thread", "3"],
    )
    assert printed(output) == [
        *["4", "2", "2"],
        *["true", "6", "{3, 40, -1}", "{10, 20, 30, 40}"],
        *["2", "220", "{<Tagged> = {tag = 9}, low = 1.5, high = 3, flags = 5, side = right}", "{0.5, 2}", "7", "240"],
        *["{220, 240, 260, 280}", "12"],
    ]


def test_steps_stay_in_their_thread_across_a_barrier_and_a_shuffle(debug):
    output = debug(
        f"break kernels.cu:{line('barrier')}",
        *["continue", "next", "next", "next", "print threadIdx.x", "print neighbour", "print partner", "backtrace"],
        *["delete", "continue"],
    )
    assert printed(output) == ["0", str(total(0, 1)), str(total(0, 1))]
    assert frames(output)[-1] == ("kernel", line("after shuffle"))
    assert OUTPUT in output


def test_next_passes_a_call_unless_it_has_a_breakpoint(debug):
    output = debug(
        *stop_at("first call"),
        *["next", "print total", f"tbreak kernels.cu:{line('add')}", "next", "backtrace", "finish", "print total"],
    )
    assert printed(output) == ["10", "20"]
    assert frames(output)[1:3] == [("add", line("add")), ("add_twice", line("second call"))]


def test_a_name_stops_in_device_code_only(debug):
    output = debug("break add", "tbreak kernel", "run", "print range.low", "continue", "print *amount")
    assert printed(output) == ["1.5", "10"]


def test_recursion_has_a_frame_for_each_call(debug):
    output = debug(
        "cuda thread 1",
        *stop_at("recursion", "if n == 2"),
        *["backtrace", "up 2", "print n", "cuda thread 3"],
        *stop_at("recursion", "if n == 2"),
        *["print n", "print threadIdx.x"],
    )
    assert [name for name, _ in frames(output)[:4]] == ["factorial"] * 3 + ["kernel"]
    assert printed(output) == ["4", "2", "3"]


def test_a_changed_variable_changes_the_result(debug):
    output = debug(*stop_at("store"), "set var odd = true", "continue")
    assert f"out: {result(0, 0) + 1} {result(0, 1)} " in output


def test_a_fault_stops_at_its_line(debug):
    output = debug("continue", "print index", "backtrace", arguments=["overrun"])
    assert "cudaemu: out-of-bounds: 4-byte write just past the end of a 48-byte allocation" in output
    assert printed(output) == ["12"]
    assert frames(output)[0] == ("put", line("fault"))


def test_the_host_still_cannot_read_device_memory(debug):
    output = debug("continue", "print $_siginfo.si_signo", "print in[1]", arguments=["peek"])
    assert printed(output) == [str(signal.SIGSEGV.value), "20"]


def test_plain_gdb(cli, tmp_path):
    assert cli("nvcc", "-G", SOURCE, "-o", tmp_path / "program").returncode == 0
    commands = ["start", f"break kernels.cu:{line('add')} if threadIdx.x == 1 && blockIdx.x == 2"]
    commands += ["continue", "print total", "print *amount", "delete", "continue"]
    gdb = ["gdb", "--batch", "--nx", *(f"--eval-command={command}" for command in commands), tmp_path / "program"]
    output = subprocess.run(gdb, capture_output=True, text=True, timeout=300).stdout
    assert printed(output) == ["200", "20"]
    assert OUTPUT in output


@pytest.mark.parametrize("option", ["--block=x", "--thread=1,2,3,4", "--check"])
def test_bad_options_are_refused(cli, option):
    done = cli("debug", option, SOURCE)
    assert done.returncode == 2
    assert "cudaemu debug: error:" in done.stderr


def test_each_file_sees_its_own_static_variable(cli, tmp_path):
    (tmp_path / "a b.cu").write_text(
        "static __device__ int factor = 4;\n"
        "__device__ int scale(int x);\n"
        "__global__ void kernel() { factor = scale(factor); }\n"
        "int main() { kernel<<<1, 1>>>(); return cudaDeviceSynchronize(); }\n"
    )
    (tmp_path / "c.cu").write_text(
        "static __device__ int factor = 2;\n__device__ int scale(int x) { return x * factor; }\n"
    )
    script = [f"--ex={command}" for command in ("break scale", "continue", "print factor", "up", "print factor")]
    done = cli("debug", "--batch", *script, "a b.cu", "c.cu", "-rdc=true", cwd=tmp_path)
    assert printed(done.stdout) == ["2", "4"]
