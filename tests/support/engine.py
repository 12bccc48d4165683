"""Stands in for `java -jar mcprec-6.13.jar`: it speaks the engine's protocol on loopback, and is no game.

The player turns and walks, and every third tick of a held attack counts as a mined log, whatever it is aimed at.
ENGINE_FOLDER receives what it was sent, and a file `fault` there makes it hang or crash at its 70th tick.
"""

import json
import math
import os
import socket
import struct
import sys
import time
from pathlib import Path

FOLDER = Path(os.environ["ENGINE_FOLDER"])


class Game:
    def __init__(self):
        self.place, self.pitch, self.yaw, self.held, self.mined = [0, 64, 0], 0, 0, 0, 7  # a total from earlier play

    def step(self, commands):
        if commands.get("chat", "").startswith("/tp"):
            *self.place, self.yaw, self.pitch = map(float, commands["chat"].split()[2:])
        down, right = map(float, commands["camera"].split())
        self.pitch, self.yaw = self.pitch + down, self.yaw + right
        if commands["forward"] == "1":
            self.place[0] -= 0.2 * math.sin(math.radians(self.yaw))
            self.place[2] += 0.2 * math.cos(math.radians(self.yaw))
        self.held = (self.held + 1) * (commands["attack"] == "1")
        self.mined += self.held > 0 and self.held % 3 == 0

    def frame(self):
        return bytes([int(self.yaw) % 256]) * (640 * 359 * 3) + bytes([255]) * (640 * 3)  # the top row comes last

    def info(self):
        where = dict(zip(("xpos", "ypos", "zpos"), self.place, strict=True)) | {"pitch": self.pitch, "yaw": self.yaw}
        return json.dumps(where | {"isGuiOpen": False, "inventory": [], "mine_block": {"oak_log": self.mined}}).encode()


def serve(connection, log):
    stream, game, ticks = connection.makefile("rb"), Game(), 0

    def receive():
        return stream.read(struct.unpack("!I", size)[0]).decode() if (size := stream.read(4)) else None

    def send(*messages):
        connection.sendall(b"".join(struct.pack("!I", len(message)) + message for message in messages))

    while (message := receive()) is not None:
        if message.startswith("<MissionInit"):
            print(json.dumps({"seed": receive().split(":")[-1]}), file=log, flush=True)
        if message.startswith(("<MissionInit", "<Quit", "<Exit")):
            send(struct.pack("!I", 1))
        elif message == "<Peek/>":
            send(game.frame(), game.info(), struct.pack("!b", 0))
        elif message.startswith("<StepClient"):
            if (ticks := ticks + 1) == 70 and (FOLDER / "fault").exists():
                (FOLDER / "struck").touch()
                time.sleep(600 if (FOLDER / "fault").read_text() == "hang" else 0)
                os._exit(1)
            lines = message.removeprefix("<StepClient0>").removesuffix("</StepClient0 >").splitlines()
            game.step(commands := dict(line.split(" ", 1) for line in lines))
            print(json.dumps(commands), file=log, flush=True)
            send(game.frame(), struct.pack("!dbb", 0, 0, 0), game.info())


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as server, (FOLDER / f"{os.getpid()}.jsonl").open("w") as sent:
        print(f"***** Start MalmoEnvServer on port {server.getsockname()[1]}\nCLIENT enter state: DORMANT")
        sys.stdout.flush()
        while True:
            serve(server.accept()[0], sent)
