"""`idrl count`: a JSON line for each object that crosses a line in a video, then the totals."""

import json
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from idrl.cli.arguments import (
    Commands,
    Status,
    add_command,
    add_detection_arguments,
    add_ignore_argument,
    add_label_arguments,
    add_model_arguments,
    add_scheme_argument,
    load_pipeline,
    video_status,
)
from idrl.cli.signals import stop_signals
from idrl.core.options import Options


def add_to(commands: Commands) -> None:
    summary = "Count the waste that crosses a line in a video, as on a sorting belt."
    example = "idrl count belt.mp4 --line 320,0,320,480"
    parser = add_command(commands, "count", run, summary, example)
    add = parser.add_argument
    add("video", metavar="VIDEO", help="a file, a camera's number or device, or an rtsp:// address")
    add("--line", required=True, metavar="X0,Y0,X1,Y1", help="its ends, in the video's pixels")
    add("--config", type=Path, metavar="TOML", help="thresholds and refining models for each label")
    add("--annotated", type=Path, metavar="MP4", help="also write a video with the tracks drawn")
    add("--interval", type=float, default=60.0, metavar="S", help="for composition (default: 60)")
    add("--rate", type=float, default=3, metavar="N", help="detections a second (default: 3)")
    add_detection_arguments(parser)
    parser.set_defaults(profile="fast")
    add_label_arguments(parser)
    add_ignore_argument(parser)
    add_scheme_argument(parser)
    add_model_arguments(parser)


def run(options: Namespace) -> Status:
    from idrl.core.counting_line import CountingLine
    from idrl.inference.cascade import Cascade
    from idrl.inference.ignored_region import IgnoredRegion
    from idrl.inference.lookahead import MAX_VIDEO_STREAMS, spread
    from idrl.io.video import Video

    line, video = CountingLine.parse(options.line), Video(options.video)
    asked = Options(options.min_detection, options.min_confidence, options.labels, options.profile)
    ignored = options.ignore and IgnoredRegion.read(options.ignore)
    # A live source gets every core for its newest frame.
    pipeline = spread(load_pipeline(options), 1 if video.live else MAX_VIDEO_STREAMS)
    cascade = Cascade(pipeline.classifier)
    if options.config:
        cascade = Cascade.read(options.config, pipeline.classifier, options.runtime)
    # Each of these takes seconds, and must be over before a live source starts to send.
    with ThreadPoolExecutor() as starting:
        compiling = [starting.submit(each.warm_up) for each in (pipeline, cascade)]
        from idrl.jobs.count import Belt
    for task in compiling:
        task.result()
    belt = Belt(pipeline, cascade, line, asked, ignored, options.rate, options.interval)
    with stop_signals() as stop, closing(belt.count(video, options.annotated, stop)) as lines:
        for event in lines:
            print(json.dumps(event), flush=True)
        if stop.is_set() and not video.live:
            raise KeyboardInterrupt
    return video_status(video)
