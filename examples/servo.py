"""Tips a tray towards a bin, with a servo on a Raspberry Pi's GPIO 18.

idrl watch 0 --run "python examples/servo.py"
"""

import sys
import time

from gpiozero import AngularServo


def tip(bin_name: str, seconds: float = 1) -> None:
    with AngularServo(18) as servo:
        servo.angle = -60 if bin_name == "Recycling" else 60
        time.sleep(seconds)
        servo.angle = 0
        time.sleep(seconds)


if __name__ == "__main__":
    tip(sys.argv[1])
