"""Use each feature once, as a new user would, in an empty folder and with an empty cache.

Run it with the Python of a plain install. It finds a dependency that is missing, or whose newest
version has changed. Whether the answers are right is for the tests to say. Training with --thorough
or --find is left to them too: it is slow, and takes no further library.
"""

import importlib.util
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

import pandas as pd
from PIL import Image

COMMANDS = """
schema labels.csv -o guessed.toml
train dozen.csv --images dozen --words -o words.attrilens
train few.csv --images images --backbone classic --method paper -o paper.attrilens
embed labels.csv --images images -o features.npy
train labels.csv --features features.npy -o features.attrilens
next-rows begun.csv --images images --top 5
predict beetles.attrilens photo.heic photo.tif --sure 0.9 -o answers.xlsx
predict beetles.attrilens begun.csv --images images --fill -o filled.csv
predict beetles.attrilens test.csv --images images --format coco -o coco.json
predict beetles.attrilens test.csv --images images --format cvat -o cvat.xml
predict beetles.attrilens photo.tif --format cvat-labels -o cvat-labels.json
predict beetles.attrilens test.csv --images images --format label-studio -o tasks.json
predict beetles.attrilens coco.json cvat.xml answers.xlsx --images images -o again.csv
evaluate beetles.attrilens test.csv --images images --against paper.attrilens --report report.html
predict paper.attrilens dozen.csv --images dozen -o theirs.csv
score theirs.csv dozen.csv
agreement few.csv dozen.csv
explain beetles.attrilens photo.tif --where horn -o where.png
search beetles.attrilens "horn and not furry" images --top 3
odd beetles.attrilens images --top 3
audit beetles.attrilens labels.csv --images images --top 3
add-class words.attrilens red --words "a red beetle" --pool few.csv --images images
rename-class words.attrilens red crimson
remove-class words.attrilens crimson
adapt beetles.attrilens images
classes beetles.attrilens
export beetles.attrilens -o model.onnx
"""


def attrilens(command: str) -> list[str]:
    return [sys.executable, "-I", "-m", "attrilens", *shlex.split(command)]


def run(command: str) -> None:
    began = time.monotonic()
    result = subprocess.run(attrilens(command), capture_output=True, text=True)
    print(f"{time.monotonic() - began:5.1f} s  attrilens {command}", flush=True)
    if result.returncode:
        sys.exit(result.stdout + result.stderr)


@contextmanager
def app(command: str) -> Iterator[str]:
    """Start the app on a free port, and give its address."""
    print(f"         attrilens {command}", flush=True)
    with subprocess.Popen(attrilens(f"{command} --port 0"), stdout=subprocess.PIPE) as server:
        try:
            yield server.stdout.readline().split()[1].decode()
        finally:
            server.terminate()


def request(url: str, body: bytes | None = None, content_type: str = "application/json") -> bytes:
    """An answer with an error status raises."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    asked = urllib.request.Request(url, body, {"Content-Type": content_type})
    with direct.open(asked, timeout=60) as response:
        return response.read()


def write_inputs() -> None:
    import pillow_heif

    table = pd.read_csv("labels.csv")
    table.head(56).to_csv("few.csv", index=False)
    # The teacher of words looks at every picture in the folder, and is slow.
    table.head(12).to_csv("dozen.csv", index=False)
    Path("dozen").mkdir()
    for name in table.image.head(12):
        shutil.copy(Path("images", name), "dozen")
    with Image.open("images/beetle_001.jpg") as picture:
        picture.save("photo.tif")
        pillow_heif.from_pillow(picture).save("photo.heic")


def use_the_app() -> None:
    head = b'--end\r\nContent-Disposition: form-data; name="file"; filename="photo.heic"\r\n\r\n'
    upload = head + Path("photo.heic").read_bytes() + b"\r\n--end--\r\n"
    with app("serve beetles.attrilens --images images") as address:
        for path in "/", "/docs", "/openapi.json", "/api/search?q=horn":
            request(address + path)
        request(f"{address}/api/predict", upload, "multipart/form-data; boundary=end")
    with app("label begun.csv --images images --no-browser") as address:
        request(f"{address}/api/label/page", json.dumps({"attribute": "horn"}).encode())
        request(f"{address}/api/label/progress")


def use_a_cluster() -> None:
    from distributed import LocalCluster

    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        run(f"predict beetles.attrilens photo.tif --scheduler {cluster.scheduler_address}")


def main() -> None:
    if importlib.util.find_spec("torch"):
        sys.exit("This install has torch, so it is not a plain one.")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["ATTRILENS_CACHE"] = str(Path(folder, "cache"))
        run("demo")
        os.chdir("attrilens-demo")
        write_inputs()
        for command in COMMANDS.strip().splitlines():
            run(command)
        use_the_app()
        use_a_cluster()


if __name__ == "__main__":
    main()
