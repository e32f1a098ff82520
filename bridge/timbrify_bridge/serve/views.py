"""What the web page is told about each topic."""

from typing import Any

from timbrify.knobs import KNOBS
from timbrify_bridge.serve.arguments import as_text
from timbrify_bridge.serve.desk import Topic
from timbrify_bridge.serve.studio import Studio


def view(studio: Studio, topic: Topic) -> Any:
    desk, session, report = studio.desk, studio.desk.session, studio.desk.report
    match topic:
        case "setup":
            return session.model_dump(include={"bpm", "meter", "key", "sounds", "morphs", "mappings"}) | {
                "inForce": desk.bpm_in_force is not None,
                "ready": studio.ready.is_set(),
                "capturing": studio.capture.ticket is not None,
                "devices": vars(desk.live.opened),
                "problems": desk.problems,
            }
        case "knobs":
            return {"all": {name: knob._asdict() for name, knob in KNOBS.items()}, "positions": dict(session.knobs)}
        case "pads":
            return [slot.model_dump(exclude={"take"}) for slot in session.pads]
        case "takes":
            return [item.model_dump() for item in session.history]
        case "jobs":
            return [
                {"id": as_text(job.ticket.id), "title": job.title[:200], "place": job.place}
                | {"stage": job.stage, "share": job.share}
                for lane in (desk.sound_lane, desk.lane)
                for job in lane.jobs
            ]
        case "pulse":
            return {
                "beat": round(report.beat, 3),
                "rolling": report.rolling,
                "clocked": report.clocked,
                "voices": report.voices,
                "peak": round(report.peak, 3),
                "pads": studio.replies.pad_states(),
                "origins": [origin for _, origin in report.pads],
            }
