import subprocess
import sys

STAGES = ["split", "examples", "evaluate", "probes", "report"]


def test_planning_the_steps_imports_no_slow_library():
    code = f"import sys, {', '.join(f'tasks.{stage}.step' for stage in STAGES)}; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "tasks.report.step" in loaded
    assert not loaded & {"transformers", "matplotlib", "scipy", "sklearn"}
