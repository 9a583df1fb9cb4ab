import subprocess
import sys


def test_a_short_soak(pytestconfig):
    soak = pytestconfig.rootpath / "bench" / "soak.py"
    command = [sys.executable, soak, "--modules=100", "--launches=20", "--distinct=2"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "'checked': 100" in done.stdout
    assert "'faults': 10" in done.stdout
