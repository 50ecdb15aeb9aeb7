"""A program that runs again is walked without the recorder, unless anything about it differs."""
import os
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from answers import answer
from harness import need, program
from live import cuts, info, running, stop, wait_for_samples

TOUCHES = 200
CHAIN = ("touch", "padded", "main", "__libc_start_call_main", "__libc_start_main", "_start")
SETTLED = 2.1  # seconds without a change, before a file can be known


def install(name, *flags):
    """Every build gets the same size."""
    shutil.copy(program("touches.c", *flags), name)
    os.truncate(name, 1 << 20)


def again(commands, settle=True, first="./app"):
    """Runs `first`, and then the commands while the recorder is stopped, so none gets a view."""
    install("app")
    time.sleep(SETTLED * settle)
    script = f"{'' if settle else 'touch app;'} {first}; read go; {commands}; echo done; read end"
    with running("-e", "page-faults:u", "-c", 1, "sh", "-c", script) as recorder:
        wait_for_samples(first.count("./") * TOUCHES + 1)
        recorder.send_signal(signal.SIGSTOP)
        try:
            os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
            print(file=recorder.stdin, flush=True)
            assert recorder.stdout.readline() == "done\n"
        finally:
            recorder.send_signal(signal.SIGCONT)
        return stop(recorder)


def touches(recording):
    return Counter(tuple(sample.names) for sample in recording.samples
                   if sample.names[:1] == ["touch"])


def test_a_known_program_is_not_parked():
    recording = again("./app; ./app; ./app; ./app; ./app")
    assert touches(recording) == {CHAIN: 6 * TOUCHES} and not cuts()
    assert info()["replayed"] <= len(recording.samples) - 5 * TOUCHES


def test_known_programs_with_other_frames_at_the_same_offsets_share_no_rules():
    install("wide", "-DPAD=1024")
    install("wider", "-DPAD=2048")
    recording = again("./wide; ./wider; ./wide; ./wider", first="./wide; ./wider")
    assert touches(recording) == {CHAIN: 6 * TOUCHES} and not cuts()
    assert info()["replayed"] <= len(recording.samples) - 4 * TOUCHES


def test_a_known_program_under_another_path_keeps_its_names():
    """The link is there from the start, since making one changes the file."""
    Path("app").touch()
    os.link("app", "alias")
    recording = again("./alias")
    assert info()["replayed"] <= len(recording.samples) - TOUCHES
    os.unlink("app")
    os.unlink("alias")
    assert touches(recording) == {CHAIN: 2 * TOUCHES}


def test_a_program_that_is_rewritten_in_place_is_not_known():
    install("other", "-DPAD=1024")
    recording = again("cat other >app; ./app")
    assert touches(recording) == {CHAIN: 2 * TOUCHES} and not cuts()


@pytest.mark.parametrize("prefix, settle", [("unshare -m", True), ("", False)])
def test_the_recorder_is_woken_for_files_that_it_may_not_find_later(prefix, settle):
    need("unshare")
    recording = again(f"{prefix} ./app; {prefix} ./app; {prefix} ./app", settle)
    assert touches(recording) == {CHAIN: 4 * TOUCHES}
    assert info()["replayed"] >= 3 * TOUCHES


def test_command_lines_of_processes_that_come_and_go_unseen():
    again(f"./app one 'two words'; ./app {'x' * 5000}", settle=False)
    rows = answer("show", "--processes")["processes"]
    assert {row["command"] for row in rows if row["name"] == "app"} == {
        "./app", "./app one two words", f"./app {'x' * 4090}"}
