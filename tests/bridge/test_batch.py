import csv
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import soundfile
from distributed import LocalCluster

import timbrify

PRESET = ("--preset", "pluck.timbre", "--sample-rate", 8000)


def report(folder="out"):
    with Path(folder, "timbrify-report.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def statuses(folder="out"):
    return [row["status"] for row in report(folder)]


def test_bad_rows_are_named_and_a_second_run_redoes_only_what_changed(studio, command):
    for name in ("b 150bpm.mid", "c.mid", "d.mid"):
        shutil.copy("clip.mid", name)
    rows = "midi;seed;out\nclip.mid;{};=a\nb 150bpm.mid\nc.mid\nd.mid\ngone.mid\nclip.mid;-1;e\n"
    Path("jobs.csv").write_text(rows.format(1))
    status, said = command("batch", "jobs.csv", "-o", "out", *PRESET, "--workers", 2)
    assert status == 1 and "row 6: Cannot read" in said and "row 7: Bad seed" in said
    assert statuses() == ["made"] * 4 + ["failed"] * 2
    first, second, *_ = report()
    assert (first["file"], first["seed"], first["tempo_assumed"], second["bpm"]) == ("'=a.wav", "1", "yes", "150.0")
    assert "pluck.timbre" in first["request"] and timbrify.__version__ in first["model"]
    alone = timbrify.render("clip.mid", "alone.wav", preset="pluck.timbre", seed=1, sample_rate=8000)
    assert alone.path.read_bytes() == Path("out/=a.wav").read_bytes()

    Path("jobs.csv").write_text(rows.format(2).split("gone")[0])
    Path("c.mid").write_bytes(Path("c.mid").read_bytes().replace(b"\x39", b"\x40"))
    Path("out/d.wav").unlink()
    assert command("batch", "jobs.csv", "-o", "out", *PRESET, "--workers", 1)[0] == 0
    assert statuses() == ["made", "up to date", "made", "made"]
    Path("out").rename("moved")
    assert "0 made, 4 up to date" in command("batch", "jobs.csv", "-o", "moved", *PRESET)[1]
    assert report("moved")[1]["tempo_assumed"] == "yes"


def test_a_clash_stops_the_batch_before_any_work(studio, command):
    Path("jobs.csv").write_text("midi,out\nclip.mid,a.wav\nclip.mid,b.wav\nclip.mid,b.wav\n")
    status, said = command("batch", "jobs.csv", "-o", "out", *PRESET)
    assert status == 1 and "row 3 and row 4 both write" in said and not Path("out").exists()


def start_batch(count):
    """A batch in its own process, once it has recorded three jobs, and its workers."""
    Path("jobs.csv").write_text("midi,seed,out\n" + "".join(f"clip.mid,{n},{n}\n" for n in range(count)))
    arguments = ["batch", "jobs.csv", "-o", "out", "--workers", "1", *map(str, PRESET)]
    process = subprocess.Popen([sys.executable, "-m", "timbrify_bridge", *arguments], stderr=subprocess.DEVNULL)
    ledger = Path("out/.timbrify-batch.jsonl")
    while not ledger.exists() or ledger.read_text().count("\n") < 3:
        assert process.poll() is None
        time.sleep(0.02)
    workers = [child for child in psutil.Process(process.pid).children() if "spawn_main" in " ".join(child.cmdline())]
    return process, workers, arguments


def test_a_killed_batch_loses_only_the_jobs_in_flight(studio, command):
    process, workers, arguments = start_batch(30)
    process.kill()
    process.wait()
    while any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers):
        time.sleep(0.02)
    written = list(Path("out").glob("*.wav"))
    assert 3 <= len(written) < 30 and all(soundfile.info(path).duration >= 0.25 for path in written)
    Path("out/.0123456789ab.partial").touch()
    with Path("out/.timbrify-batch.jsonl").open("a") as ledger:
        ledger.write('{"version": 1, "out": "torn')
    assert command(*arguments)[0] == 0
    assert statuses().count("up to date") >= len(written) - 2
    assert len(list(Path("out").glob("*.wav"))) == 30 and not list(Path("out").glob(".*.partial"))


def test_a_killed_worker_fails_no_job(studio):
    process, (worker,), _ = start_batch(30)
    worker.kill()
    assert process.wait() == 0 and statuses() == ["made"] * 30


def test_a_cluster_makes_the_same_audio(studio, command):
    Path("jobs.csv").write_text("midi,seed,out\nclip.mid,1,a\ngone.mid,,b\nclip.mid,2,c\n")
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        status, said = command("batch", "jobs.csv", "-o", "out", *PRESET, "--cluster", cluster.scheduler_address)
    assert status == 1 and "row 3: Cannot read" in said and statuses() == ["made", "failed", "made"]
    alone = timbrify.render("clip.mid", "alone.wav", preset="pluck.timbre", seed=2, sample_rate=8000)
    assert alone.path.read_bytes() == Path("out/c.wav").read_bytes()
