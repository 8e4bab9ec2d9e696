import os

from controller.acquisition import realtime
from controller.doctor.host import check_kernel, check_uart


def system(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def wrong(findings):
    return [finding.detail for finding in findings if finding.status != "ok"]


def test_a_stock_pi_has_every_fault_reported_together(tmp_path):
    root = system(
        tmp_path,
        {
            "dev/ttyS0": "",
            "proc/device-tree/model": "Raspberry Pi 4 Model B",
            "sys/class/tty/console/active": "tty1 ttyS0\n",
            "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": "ondemand\n",
        },
    )
    (root / "dev/serial0").symlink_to("ttyS0")
    found = " ".join(wrong([*check_uart(root / "dev/serial0", root), *check_kernel(root)]))
    assert all(fault in found for fault in ("console", "mini UART", "not PREEMPT_RT", "no core", "ondemand"))


def test_a_prepared_pi_has_none(tmp_path):
    root = system(
        tmp_path,
        {
            "dev/ttyAMA0": "",
            "proc/device-tree/model": "Raspberry Pi 5 Model B",
            "proc/version": "Linux version 6.12 SMP PREEMPT_RT",
            "sys/devices/system/cpu/isolated": "3\n",
            "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": "performance\n",
        },
    )
    assert wrong([*check_uart(root / "dev/ttyAMA0", root), *check_kernel(root)]) == []


def test_a_missing_port_does_not_hide_the_other_findings(spincount, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SPINCOUNT_HOME", str(tmp_path / "file" / "home"))
    outcome = spincount("doctor", "--backend", f"serial:{tmp_path / 'none'}", "--json")
    assert outcome.status == 1
    assert {found["area"] for found in outcome.results if found["status"] == "problem"} == {"permissions", "uart"}
    assert {"kernel", "tick budget"} < {found["area"] for found in outcome.results}


def test_real_time_is_given_back():
    before = os.sched_getscheduler(0), os.sched_getaffinity(0)
    with realtime.real_time() as refused:
        assert (os.sched_getscheduler(0) == os.SCHED_FIFO) == ("real-time priority" not in refused)
    assert (os.sched_getscheduler(0), os.sched_getaffinity(0)) == before


def test_a_run_that_is_refused_priority_says_so_and_goes_on(spincount, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "sched_setscheduler", refuse)
    outcome = spincount("measure", "--realtime", "--seconds", 0.1, "--method", "one-pulse", "--json")
    assert outcome.result["ticks"] == 500 and "note: running without real-time priority" in outcome.err
