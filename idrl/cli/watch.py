"""`idrl watch`: a JSON line, a command or a webhook for each item that is put down."""

import json
from argparse import Namespace
from contextlib import closing
from itertools import chain, takewhile

from idrl.cli.arguments import (
    Commands,
    Status,
    add_command,
    add_model_arguments,
    add_scheme_argument,
    load_pipeline,
    video_status,
)
from idrl.cli.signals import stop_signals
from idrl.core.errors import ErrorCode, IdrlError


def add_to(commands: Commands) -> None:
    summary = "Watch a tray, and give the bin of each item that is put down on it."
    example = 'idrl watch 0 --run "python examples/servo.py"'
    parser = add_command(commands, "watch", run, summary, example)
    add = parser.add_argument
    meaning = "a camera's number or device, an rtsp:// address or a file (default: 0)"
    add("video", nargs="?", default="0", metavar="VIDEO", help=meaning)
    add("--run", dest="command", metavar="COMMAND", help="called with the bin as its last argument")
    add("--webhook", metavar="URL", help="each event is posted there as JSON")
    add("--still", type=float, default=0.7, metavar="S", help="seconds at rest (default: 0.7)")
    add_scheme_argument(parser, default="recycling")
    add_model_arguments(parser)


def run(options: Namespace) -> Status:
    from idrl.io.live_video import LiveFeed
    from idrl.io.video import Video
    from idrl.jobs.hooks import command_hook, web_hook
    from idrl.jobs.watch import watch

    if not 0 < options.still <= 60:
        raise IdrlError(ErrorCode.BAD_OPTION, "--still must be above 0, and at most 60")
    given = (command_hook, options.command), (web_hook, options.webhook)
    hooks = [make(text) for make, text in given if text is not None]
    video, pipeline = Video(options.video), load_pipeline(options)
    pipeline.classifier.warm_up()
    with stop_signals() as stop:
        frames = video.open()
        runs = LiveFeed(video).runs(frames, 0, stop) if video.live else ([each] for each in frames)
        with closing(runs):
            seen = takewhile(lambda _: not stop.is_set(), chain.from_iterable(runs))
            for event in watch(pipeline, seen, options.still):
                print(json.dumps(event), flush=True)
                for hook in hooks:
                    hook(event)
    return video_status(video)
