"""A model that makes audio, through the commands, a batch's job list and the server's pads."""

import asyncio
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import soundfile

import timbrify
from timbrify import hub
from timbrify.models import weights_files
from timbrify_bridge.batch.jobs import read_jobs
from timbrify_bridge.serve.desk import Settings
from timbrify_bridge.serve.run import serving
from timbrify_bridge.serve.tickets import Client
from timbrify_host.live.drivers import Devices


@pytest.fixture
def loop(command, official_folder):
    return lambda *arguments: command("timbrify", "loop", "--model", official_folder, *arguments)


@pytest.fixture
def mock_hub(monkeypatch, official_folder, tmp_path, caplog):
    """Stands for the hub's client. It has every name, unless it is `offline`."""
    state = SimpleNamespace(offline=False, downloads=[], size=6_320_000)

    def snapshot_download(name, revision, allow_patterns, ignore_patterns, local_files_only=False, dry_run=False):
        if (local_files_only and not state.downloads) or (state.offline and not local_files_only):
            raise OSError("no connection")
        if dry_run:
            return [SimpleNamespace(file_size=state.size, will_download=True)]
        if not local_files_only:
            state.downloads.append((name, revision, caplog.text))
        return str(official_folder)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    yield state
    hub._fetch.cache_clear()
    weights_files.cache_clear()


def test_a_loop_is_exact_repeatable_and_the_same_from_both_layouts(loop, diffusers_folder):
    status, said = loop("deep house in A minor", "--bpm", 123, "--bars", 2, "-o", "a.wav")
    assert status == 0 and "123 bpm, A minor" in said
    assert sorted(path.name for path in Path().iterdir()) == ["a.take", "a.wav"]
    audio, rate = soundfile.read("a.wav")
    assert audio.shape == (round(8 * 60 / 123 * rate), 2) and 0.05 < np.abs(audio).max() < 0.9
    for seed in 0, 1:
        timbrify.loop("deep house in A minor", "b.wav", bpm=123, bars=2, model=diffusers_folder, seed=seed)
        assert (Path("b.wav").read_bytes() == Path("a.wav").read_bytes()) == (seed == 0)


def test_a_take_goes_on_without_its_model_and_varies_with_it(loop, command):
    loop("waltz", "--bpm", 150, "--bars", 1, "-o", "a.wav")
    assert command("timbrify", "loop", "--take", "a.take", "--bpm", 100, "-o", "slow.wav")[0] == 0
    assert command("timbrify", "loop", "--take", "slow.take", "--bpm", 150, "-o", "back.wav")[0] == 0
    assert soundfile.info("slow.wav").frames == 3 * 28_800
    assert Path("back.wav").read_bytes() == Path("a.wav").read_bytes()
    for name, amount in ("near", 0.1), ("far", 1):
        assert loop("--take", "a.take", "--vary", amount, "-o", f"{name}.wav")[0] == 0
    from timbrify.recorded.take import load_recording

    own, near, far = (load_recording(Path(f"{name}.take")).latent for name in ("a", "near", "far"))
    assert 0 < (near - own).std() < 0.7 * (far - own).std()


def test_what_audio_cannot_do_is_refused_and_nothing_is_written(loop, command):
    loop("house", "--bars", 1, "-o", "a.wav")
    with zipfile.ZipFile("bad.take", "w") as archive, zipfile.ZipFile("later.take", "w") as later:
        archive.writestr("recording.json", zipfile.ZipFile("a.take").read("recording.json"))
        later.writestr("recording.json", '{"version": 2}')
    before = set(Path().iterdir())
    refusals = {
        "stems does not apply": ("house", "--stems", "parts"),
        "accompany does not apply": ("house", "--accompany", "clip.mid"),
        "reroll does not apply": ("--take", "a.take", "--reroll", "bass"),
        "key cannot be changed": ("--take", "a.take", "--key", "D minor"),
        "is damaged": ("--take", "bad.take"),
        "another version": ("--take", "later.take"),
        "cannot be used here": ("house", "--device", "abacus"),
    }
    for cause, arguments in refusals.items():
        status, said = loop(*arguments, "-o", "b.wav")
        assert status == 1 and cause in said
    assert "give the model" in command("timbrify", "loop", "--take", "a.take", "--vary", 0.5, "-o", "b.wav")[1]
    assert set(Path().iterdir()) == before


def test_the_alias_is_pinned_announced_and_fetched_once(command, mock_hub):
    arguments = "timbrify", "loop", "house", "--bars", 1, "--model", "ace-step", "-o", "a.wav"
    mock_hub.offline = True
    assert "Check the name and the network" in command(*arguments)[1]
    mock_hub.offline, mock_hub.size = False, 2 * shutil.disk_usage(".").total
    assert "GB free" in command(*arguments)[1]
    mock_hub.size = 10_000_000
    assert command(*arguments)[0] == 0
    hub._fetch.cache_clear()
    mock_hub.offline = True
    assert command(*arguments)[0] == 0
    ((name, revision, said_before),) = mock_hub.downloads
    assert (name, len(revision)) == ("ACE-Step/Ace-Step1.5", 40) and "0.01 GB" in said_before


def test_only_what_cannot_be_a_folder_is_a_hub_name(command):
    Path("runs/mine").mkdir(parents=True)
    assert hub.hub_name(Path("someone/model@v2")) == ("someone/model", "v2")
    assert not any(hub.hub_name(Path(name)) for name in ("runs/mine", "runs/typo", "typo", "a/b/c", "/a/b", "../b"))


def test_a_job_list_keeps_hub_names_and_its_ledger_sees_every_weight(command, mock_hub, official_folder):
    Path("lists/mine").mkdir(parents=True)
    Path("lists/jobs.csv").write_text("prompt,model\na,ace-step\nb,mine\nc,\n")
    jobs, _ = read_jobs(Path("lists/jobs.csv"), Path("out").absolute(), {"model": Path("someone/model")})
    assert [job.request.model for job in jobs] == [
        Path("ace-step"),
        Path("lists/mine").absolute(),
        Path("someone/model"),
    ]
    assert set(weights_files(Path("ace-step"))) > set(official_folder.rglob("*.safetensors"))


def test_doctor_checks_it(command, official_folder, monkeypatch, tmp_path):
    monkeypatch.setenv("JACK_DEFAULT_SERVER", tmp_path.name)
    monkeypatch.setenv("JACK_NO_START_SERVER", "1")
    status, said = command("timbrify", "doctor", "--port", 0, "--model", official_folder)
    assert status == 0 and "diffusion_pytorch_model.safetensors" in said and "Four bars take" in said


def test_a_pad_plays_it_and_follows_the_tempo(official_folder, tmp_path):
    async def play():
        settings = Settings(tmp_path, port=0, devices=Devices("none"), options={"model": official_folder})
        async with serving(settings, lambda: timbrify.Engine(1)) as studio:
            replies = asyncio.Queue()
            client = Client("test", lambda address, *values: replies.put_nowait((address.split("/")[-1], values)))

            async def ask(verb, *arguments):
                studio.handle(client, f"/timbrify/{verb}", arguments)
                while (reply := await replies.get())[0] not in ("done", "error"):
                    pass
                return reply[0], reply[1][-1]

            await ask("tempo", 120)
            assert (await ask("pad/1/generate", "house, 1 bar"))[1].endswith("120bpm.wav")
            assert "no notes or parts" in (await ask("pad/1/reroll", "bass"))[1]
            assert (await ask("pad/1/vary"))[0] == "done"
            await ask("tempo", 100)
            while (audio := studio.desk.session.pads[0].audio).bpm != 100:
                await asyncio.sleep(0.05)
            assert audio.duration_s == pytest.approx(2.4)

    asyncio.run(asyncio.wait_for(play(), 180))
