import pytest
from IPython.core.interactiveshell import InteractiveShell


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    shell = InteractiveShell.instance(ipython_dir=str(tmp_path_factory.mktemp("ipython")))
    shell.run_cell("%load_ext cudaemu").raise_error()
    yield shell
    InteractiveShell.clear_instance()


GREET = '__global__ void greet() { printf("thread %d of N = %d\\n", threadIdx.x, N); }  // No main() here.\n'


def test_kernels_become_variables_and_print_into_the_cell(shell, capsys):
    shell.run_cell(f"%%cuda -DN=2 --module greetings\n{GREET}").raise_error()
    shell.run_cell("greet[1, 2]()").raise_error()
    assert capsys.readouterr().out == "thread 0 of N = 2\nthread 1 of N = 2\n"
    assert list(shell.user_ns["greetings"]) == ["greet"]


def test_a_cell_with_main_runs(shell, capsys):
    program = f"#include <cstdio>\n{GREET}int main() {{ greet<<<1, 1>>>(); return cudaDeviceSynchronize(); }}"
    shell.run_cell(f"%%cuda -DN=1\n{program}").raise_error()
    assert capsys.readouterr().out == "thread 0 of N = 1\n"


def test_an_error_names_the_line_of_the_cell(shell):
    error = shell.run_cell("%%cuda\n__global__ void k() {\n  oops;\n}").error_in_exec
    assert '(3): error: identifier "oops" is undefined' in str(error)
